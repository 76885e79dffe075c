//! Model selection. A model entered by name is tested with one small request before use, unless it
//! must be downloaded first.

use crate::{
    llm::{LlmClient, LlmSettings, MULTILINGUAL_ENCODER, ModelSpec},
    tui::{
        Effect, ViewContext,
        widgets::{InputDialog, Menu, MenuItem, Pager},
    },
    util::{job_handle::JobHandle, text::truncate_with_ellipsis},
};

pub fn build_model_menu(cx: ViewContext) -> Menu {
    let select_model = |spec: ModelSpec| {
        move |_: ViewContext| {
            vec![Effect::SetModel {
                spec: spec.clone(),
                base_url: None,
            }]
        }
    };
    let prompt_for_name = |provider: &'static str, question: &'static str| {
        move |_: ViewContext| {
            vec![Effect::push_view(build_model_name_dialog(
                provider, question, None,
            ))]
        }
    };
    let current_settings = cx
        .controller
        .filter(|controller| controller.get_model().is_some())
        .map(|controller| controller.get_llm_settings().clone());
    let title = current_settings
        .as_ref()
        .map_or("Model".into(), |settings| {
            format!("Model: {}", settings.spec)
        });
    let test_item = current_settings.map(|settings| {
        MenuItem::new(
            "Test this model",
            "one tiny request, with none of your data",
            move |_| vec![start_model_test(settings.clone())],
        )
    });
    let items = [
        MenuItem::new(
            "Built in",
            "small, free and private; one 3.4 GB download",
            select_model(ModelSpec::default()),
        ),
        MenuItem::new(
            "Ollama",
            "a model that Ollama runs on this computer",
            prompt_for_name("ollama", "Its name, as `ollama list` shows it:"),
        ),
        MenuItem::new(
            "OpenAI",
            "hosted; needs OPENAI_API_KEY to be set",
            prompt_for_name("openai", "The model's name at OpenAI:"),
        ),
        MenuItem::new(
            "Anthropic",
            "hosted; needs ANTHROPIC_API_KEY to be set",
            prompt_for_name("anthropic", "The model's name at Anthropic:"),
        ),
        MenuItem::new(
            "Another server",
            "llama-server, vLLM, OpenRouter and the like",
            |_| vec![Effect::push_view(build_base_url_dialog())],
        ),
        MenuItem::new(
            "Other weights",
            "a GGUF file, directory or repository",
            prompt_for_name("local", "A path, OWNER/NAME or OWNER/NAME/FILE.gguf:"),
        ),
        MenuItem::new(
            "Sentence encoder",
            "what compares the meanings of texts",
            |cx| vec![Effect::push_view(build_encoder_dialog(cx))],
        ),
        MenuItem::new(
            "No model",
            "grow from labels alone",
            select_model(ModelSpec::None),
        ),
    ];
    Menu::new(title, test_item.into_iter().chain(items))
}

fn build_encoder_dialog(cx: ViewContext) -> InputDialog {
    let question = format!(
        "A directory, OWNER/NAME or none. Leave it empty for the default, which reads English. For other languages: {MULTILINGUAL_ENCODER}"
    );
    let current = cx
        .controller
        .map(|controller| controller.get_llm_settings().encoder.to_string());
    let on_submit = |text: &str, _, _: ViewContext| {
        Ok(vec![
            Effect::SetEncoder(text.to_string().into()),
            Effect::CloseView,
        ])
    };
    InputDialog::new("Sentence encoder", question, on_submit)
        .with_selected_text(&current.unwrap_or_default())
}

fn build_base_url_dialog() -> InputDialog {
    let question = "Its address, ending in /v1. If OPENAI_API_KEY is set, that key is sent to it.";
    let on_submit = |base_url: &str, _, _: ViewContext| {
        Ok(vec![
            Effect::CloseView,
            Effect::push_view(build_model_name_dialog(
                "openai",
                "The model's name on that server:",
                Some(base_url.into()),
            )),
        ])
    };
    InputDialog::new("Another server", question, on_submit)
        .with_selected_text("http://localhost:8080/v1")
}

fn build_model_name_dialog(
    provider: &'static str,
    question: &str,
    base_url: Option<String>,
) -> InputDialog {
    InputDialog::new("Choose a model", question, move |name, _, _| {
        let spec: ModelSpec = format!("{provider}:{name}")
            .parse()
            .map_err(|_| "type the model's name")?;
        let settings = LlmSettings {
            spec,
            base_url: base_url.clone(),
            ..LlmSettings::default()
        };
        // The dialog stays open until the test passes, so that a typo can be corrected.
        Ok(vec![Effect::run_in_background(
            "testing the model",
            move || {
                Ok(vec![
                    Effect::CloseView,
                    Effect::push_view(run_model_test(settings)?),
                ])
            },
        )])
    })
}

fn start_model_test(settings: LlmSettings) -> Effect {
    Effect::run_in_background("testing the model", move || {
        Ok(vec![Effect::push_view(run_model_test(settings)?)])
    })
}

fn run_model_test(settings: LlmSettings) -> anyhow::Result<Pager> {
    let model = LlmClient::from_settings(&LlmSettings {
        use_disk_cache: false,
        ..settings.clone()
    })?;
    let model = model.ok_or(anyhow::anyhow!("there is no model to test"))?;
    let outcome = match model.get_pending_download_bytes() {
        Some(_) => {
            "It cannot be tested until it is downloaded. You will be asked before that starts."
                .into()
        }
        None => format!(
            "It works. Asked the colour of grass, it said: {}",
            truncate_with_ellipsis(&model.check_connection(&JobHandle::default())?, 120)
        ),
    };
    let privacy_note = match model.resolve_remote_host(&JobHandle::default())? {
        Some(host) => format!(
            "It runs at {host}, which gets your goal and the names, categories and ranges of your features. You will be asked before any row is sent."
        ),
        None => "It runs on this computer.".into(),
    };
    let LlmSettings { spec, base_url, .. } = settings;
    let select_model = move |_: ViewContext| {
        vec![
            Effect::SetModel {
                spec: spec.clone(),
                base_url: base_url.clone(),
            },
            Effect::CloseView,
        ]
    };
    Ok(
        Pager::from_text(model.get_name(), format!("{outcome}\n\n{privacy_note}"))
            .with_key_handler(("enter", "use it, now and next time"), select_model),
    )
}
