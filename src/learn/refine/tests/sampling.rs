//! Tests of the token budget, and of routing by a classifier on the embeddings.

use super::*;
use crate::tree::{RoutingContext, TreeTransaction};

/// The ill rows mention a burn, so the encoder can predict the answers to `BURN_QUESTION`.
fn make_encoder_fixture(row_count: u32) -> RefineFixture {
    let note_suffix = |_, is_ill_row| if is_ill_row { "burn" } else { "rested" };
    let mut fixture = RefineFixture::new(
        row_count,
        true,
        make_options(&[TestKind::Question]),
        note_suffix,
    );
    let directory = fixture
        .encoder_directory
        .insert(tempfile::tempdir().unwrap());
    llm::tests::write_tiny_encoder(directory.path(), &["burn", "rested"]);
    fixture
}

/// A sample without errors leaves some doubt, so up to 1% of the rows may be routed wrongly.
fn assert_separates_classes(fixture: &RefineFixture, state: &TreeState) {
    let estimates = recount_tree(&fixture.learner, state);
    let [root, no, yes] = [0, 1, 2].map(|index| &estimates[index].1);
    assert!(
        100 * (no.counts[0] + yes.counts[1]) <= root.count_labels(),
        "{no:?} {yes:?}"
    );
}

#[test]
fn model_answers_a_sample_and_the_classifier_routes_the_rest() {
    let mut fixture = make_encoder_fixture(1000);
    fixture.grow_root();
    assert_eq!(fixture.format_root_test(), BURN_QUESTION);
    assert_separates_classes(&fixture, &fixture.state);
    let prompts = fixture.backend.get_prompts("answer");
    let asked_count = prompts
        .iter()
        .filter(|prompt| prompt.contains(BURN_QUESTION))
        .count();
    let classifier = fixture.state[ROOT]
        .get_test()
        .unwrap()
        .get_answer_classifier()
        .unwrap();
    assert_eq!(
        (
            classifier.asked_rows as usize,
            classifier.estimated_rows as usize,
            classifier.agreement
        ),
        (asked_count, 1000 - asked_count, 1.0)
    );
    let model_answers = fixture.state.collect_model_answers();
    assert_eq!(
        model_answers[&("note".into(), BURN_QUESTION.into())].len(),
        asked_count
    );
    assert!(
        !fixture.state.has_estimated_counts(ROOT)
            && fixture.state.has_estimated_counts(ROOT.get_child(Side::No))
    );
    // The draft for the other class resembles the wrong texts, so no row is asked it.
    assert_eq!(fixture.backend.get_prompts("question-draft").len(), 2);
    assert!(prompts.iter().all(|prompt| !prompt.contains("scald")));
}

#[test]
fn cost_does_not_grow_with_the_table() {
    let count_answers = |row_count| {
        let mut fixture = make_encoder_fixture(row_count);
        fixture.grow_root();
        fixture.backend.get_prompts("answer").len()
    };
    assert_eq!(count_answers(1000), count_answers(3000));
}

#[test]
fn new_rows_get_the_model_unless_the_fast_route_is_chosen() {
    let mut fixture = make_encoder_fixture(600);
    fixture.grow_root();
    let (job, call_count) = (
        fixture.make_job(|_| {}),
        fixture.backend.get_prompts("").len(),
    );
    let routing = RoutingContext {
        answers: &Default::default(),
        ..fixture
            .state
            .make_routing_context(&fixture.learner.get_dataset().unwrap().table)
    };
    let route_rows = |route| {
        let answers = route_through_questions(
            route,
            &fixture.state,
            routing,
            &[0, 1],
            job.client.as_deref(),
            &job.handle,
        );
        let answers = answers.unwrap().into_scores();
        let leaves = fixture.state.route_to_leaves(
            RoutingContext {
                answers: &answers,
                ..routing
            },
            &[0, 1],
        );
        (leaves, fixture.backend.get_prompts("").len() - call_count)
    };
    assert_eq!(
        route_rows(AnswerRoute::Classifier),
        (ROOT.get_children().into(), 0)
    );
    assert_eq!(
        route_rows(AnswerRoute::Model),
        (ROOT.get_children().into(), 2)
    );
}

#[test]
fn added_rows_are_sampled_too() {
    let mut fixture = make_encoder_fixture(2000);
    fixture.modify_dataset(|data| data.working_rows.truncate(600));
    fixture.grow_root();
    fixture.modify_dataset(|data| data.working_rows = (0..2000).collect());
    let call_count = fixture.backend.get_prompts("").len();
    let mut transaction = TreeTransaction::new(&fixture.state);
    let known_answers = fixture.state.get_answers().clone();
    answer_working_rows(
        &fixture.learner,
        &mut transaction,
        known_answers,
        &fixture.make_job(|_| {}),
    )
    .unwrap();
    assert_separates_classes(&fixture, transaction.get_state());
    assert!(fixture.backend.get_prompts("").len() - call_count < 1400 / 2);
}

#[test]
fn long_text_is_read_whole_unless_the_test_predates_passages() {
    let mut fixture = RefineFixture::new(60, true, make_options(&[TestKind::Question]), |_, _| "");
    fixture.grow_root();
    let text = format!("{}code 0001{}", "word ".repeat(700), " word".repeat(700));
    let table = Table {
        row_count: 1,
        columns: vec![
            Column::Number(vec![0.0]),
            Column::Category(vec![0]),
            Column::Text(vec![text]),
        ],
    };
    let find_side = |fixture: &RefineFixture| {
        let (state, job) = (&fixture.state, fixture.make_job(|_| {}));
        let routing = RoutingContext {
            answers: &Default::default(),
            ..state.make_routing_context(&table)
        };
        let answers =
            answer_path_questions(state, routing, &[0], job.client.as_deref(), &job.handle)
                .unwrap()
                .answers;
        state.route_to_leaves(
            RoutingContext {
                answers: &answers,
                ..routing
            },
            &[0],
        )[0]
        .get_side()
    };
    assert_eq!(find_side(&fixture), Side::Yes);
    let mut test = fixture.state[ROOT].get_test().unwrap().clone();
    if let Predicate::Question {
        reads_whole_text, ..
    } = &mut test.predicate
    {
        *reads_whole_text = false;
    }
    let candidate = Box::new(evaluate_test(&fixture.learner, &fixture.state, ROOT, &test));
    fixture.apply_events([TreeEvent::Split {
        node: ROOT,
        candidate,
        depth: 0,
    }]);
    assert_eq!(find_side(&fixture), Side::No);
}

#[test]
fn question_replaces_a_similar_test_that_the_options_exclude() {
    let mut fixture = make_encoder_fixture(60);
    // Only prose gets a similar test.
    fixture.modify_dataset(|data| {
        if let Column::Text(texts) = &mut data.table.columns[2] {
            texts
                .iter_mut()
                .for_each(|text| *text += ", as it was before");
        }
    });
    fixture.apply_events([TreeEvent::Options(make_options(&[TestKind::Similar]))]);
    fixture.grow_root();
    assert_eq!(
        fixture.state[ROOT].get_test().unwrap().get_kind(),
        TestKind::Similar
    );
    fixture.apply_events([TreeEvent::Options(make_options(&[TestKind::Question]))]);
    fixture.refine_root(None);
    assert_eq!(fixture.format_root_test(), BURN_QUESTION);
}

#[test]
fn search_without_labels_does_not_reroute_the_rows_of_an_ancestor() {
    let mut fixture = make_encoder_fixture(600);
    let mut task = fixture.state.get_task().clone();
    task.classes[0].phrase = "has a burn".into();
    fixture.apply_events([TreeEvent::Task(task)]);
    fixture.modify_dataset(|data| data.labels = vec![None; 600]);
    fixture.grow_root();
    let root_question = fixture.format_root_test();
    let (sender, receiver) = std::sync::mpsc::channel();
    let job = fixture.make_job(move |event| sender.send(event).unwrap());
    let builder = TreeBuilder::new(&fixture.learner, &fixture.state);
    builder
        .decide_split(ROOT.get_child(Side::No), &job)
        .unwrap();
    let to_question = |event| match event {
        TreeEvent::Answered { question, .. } => Some(question),
        _ => None,
    };
    let questions: Vec<String> = receiver.try_iter().filter_map(to_question).collect();
    assert!(
        !questions.is_empty() && !questions.contains(&root_question),
        "{questions:?}"
    );
}
