//! llama.cpp's GGUF files: tokenizers, chat templates, 16-bit weights and unsupported files.

use std::fs;

use candle_core::quantized::{GgmlDType, gguf_file::Value};

use super::{
    architectures::{compute_engine_logits, create_architecture_config},
    gguf_writer::{GgufWriter, create_string_value},
    reference::{RandomModel, create_config},
};
use crate::llm::{
    embedded::{chat_template::ChatTemplate, gguf_file::GgufFile, model_source::ModelSource},
    tests::make_user_prompt,
};

fn create_writer() -> GgufWriter {
    GgufWriter::from_model(&RandomModel::from_config(create_architecture_config(
        "llama",
    )))
}

fn load_template_with(key: &str, value: &str) -> ChatTemplate {
    let (mut writer, directory) = (create_writer(), tempfile::tempdir().unwrap());
    writer
        .metadata
        .insert(key.into(), create_string_value(value));
    ChatTemplate::load(&GgufFile::open(&writer.write_file(directory.path())).unwrap()).unwrap()
}

#[test]
fn each_pre_tokenizer_splits_digits_in_its_own_way() {
    let [one, two] = b"12".map(u32::from);
    for (name, digit_tokens) in [
        ("llama-bpe", &[256, one, two][..]),
        ("qwen2", &[one, two, one, two]),
        ("smollm", &[one, two, one, two]),
    ] {
        let template = load_template_with("tokenizer.ggml.pre", name);
        let tokens = template.encode("1212 a<think><end>").unwrap();
        assert_eq!(tokens, [digit_tokens, &[257, 259, 258]].concat(), "{name}");
        assert_eq!(
            template.decode(&template.encode("é a\n").unwrap()).unwrap(),
            "é a\n"
        );
        assert_eq!(
            template.render_prompt(&make_user_prompt("<end>")).unwrap(),
            "< end><end>"
        );
    }
}

#[test]
fn a_template_gets_no_thinking_a_fixed_date_and_generation_tags() {
    let source = "{% if enable_thinking is false %}{{ strftime_now('%d %b %Y') }}{% endif %}{% generation %}.{%- endgeneration %}";
    let template = load_template_with("tokenizer.chat_template", source);
    assert_eq!(
        template.render_prompt(&make_user_prompt("a")).unwrap(),
        "26 Jul 2024."
    );
}

#[test]
fn sixteen_bit_matrices_are_quantised_on_load() {
    let model = RandomModel::from_config(create_config(128));
    let writer = GgufWriter {
        matrix_dtype: GgmlDType::F16,
        ..GgufWriter::from_model(&model)
    };
    let weights = GgufFile::open(&writer.write_file(model.directory.path())).unwrap();
    assert_eq!(
        weights.load_tensor("0.down").unwrap().dtype(),
        GgmlDType::Q8_0
    );
}

#[test]
fn unsupported_metadata_is_named() {
    let directory = tempfile::tempdir().unwrap();
    for (key, value, expected) in [
        (
            "general.architecture",
            create_string_value("gemma3"),
            "gemma3",
        ),
        (
            "tokenizer.ggml.model",
            create_string_value("llama"),
            "byte-level BPE",
        ),
        (
            "tokenizer.ggml.pre",
            create_string_value("tekken"),
            "tekken",
        ),
        (
            "llama.rope.scaling.type",
            create_string_value("yarn"),
            "yarn",
        ),
        ("llama.rope.dimension_count", Value::U32(4), "inconsistent"),
        ("llama.attention.head_count", Value::U32(0), "inconsistent"),
        ("llama.block_count", Value::U32(u32::MAX), "inconsistent"),
        (
            "llama.block_count",
            Value::U32(3),
            "\"blk.3.attn_k.weight\" is not supported",
        ),
        ("llama.feed_forward_length", Value::U32(13), "0.gate_up"),
        ("split.count", Value::U16(2), "split"),
    ] {
        let mut writer = create_writer();
        writer.metadata.insert(key.into(), value);
        let path = writer.write_file(directory.path());
        let message = compute_engine_logits(&path).unwrap_err().to_string();
        assert!(
            message.contains(expected) && GgufFile::is_intact(&path),
            "{key}: {message}"
        );
    }
}

#[test]
fn a_truncated_file_is_reported() {
    let directory = tempfile::tempdir().unwrap();
    let path = create_writer().write_file(directory.path());
    let bytes = fs::read(&path).unwrap();
    for length in [0, 3, 100, bytes.len() / 2] {
        fs::write(&path, &bytes[..length]).unwrap();
        let message = compute_engine_logits(&path).unwrap_err().to_string();
        assert!(
            message.contains("is truncated") && !GgufFile::is_intact(&path),
            "{message}"
        );
    }
}

#[test]
fn a_source_is_a_local_file_or_a_file_in_a_repository() {
    let directory = tempfile::tempdir().unwrap();
    let path = create_writer().write_file(directory.path());
    let parse_source = |source: &str| ModelSource::new(Some(source));
    let local_source = parse_source(path.to_str().unwrap()).unwrap();
    assert_eq!(
        (
            local_source.get_name().as_str(),
            local_source.get_pending_download_bytes()
        ),
        ("tiny", None)
    );
    fs::write(&path, "GGUF").unwrap();
    assert_ne!(
        parse_source(path.to_str().unwrap()).unwrap().get_identity(),
        local_source.get_identity()
    );

    let remote_source = parse_source("owner/name/tiny-q4.gguf").unwrap();
    assert_eq!(
        (
            remote_source.get_name().as_str(),
            remote_source.get_pending_download_bytes()
        ),
        ("tiny-q4", Some(0))
    );
    for source in [
        "absent.gguf",
        "models/absent.gguf",
        "owner/name/../tiny.gguf",
    ] {
        assert!(parse_source(source).is_err(), "{source}");
    }
}
