//! Texts beside numbers in one tree, and vetoes of `similar` tests, with a tiny
//! encoder.

use super::*;
use crate::{
    llm::tests::write_tiny_encoder,
    tree::{Veto, VetoTarget},
};

const CLASS_WORDS: [[&str; 4]; 2] = [
    ["cough", "fever", "chills", "wheeze"],
    ["calm", "rested", "cheerful", "active"],
];

/// Patients whose notes use the words of their class with probability `note_accuracy`, and whose
/// class follows their age with probability `age_accuracy`. The directory holds the encoder.
fn create_fixture(note_accuracy: f64, age_accuracy: f64) -> (GrowthFixture, tempfile::TempDir) {
    let mut data = generate_patients(200, 200, |age, _, _| match age > 50.0 {
        true => age_accuracy,
        false => 1.0 - age_accuracy,
    });
    let mut rng = Rng::with_seed(1);
    let write_note = |(row, label): (usize, &Option<usize>)| {
        let words = CLASS_WORDS[label.unwrap() ^ usize::from(rng.f64() >= note_accuracy)];
        let [first, second] = [0; 2].map(|_| words[rng.usize(..4)]);
        format!("she is {first} and also {second}; {row}")
    };
    data.table.columns[2] = Column::Text(data.labels.iter().enumerate().map(write_note).collect());
    let directory = tempfile::tempdir().unwrap();
    write_tiny_encoder(directory.path(), CLASS_WORDS.as_flattened());
    let mut fixture = GrowthFixture::new(Some(data), true);
    fixture.encoder_path = Some(directory.path().into());
    fixture.apply_event(TreeEvent::Options(GrowthOptions {
        tests: vec![TestKind::Threshold, TestKind::Similar],
        ..GrowthOptions::default()
    }));
    (fixture, directory)
}

#[test]
fn the_more_informative_of_a_text_and_a_number_takes_the_root() {
    for (note_accuracy, age_accuracy, expected) in
        [(0.95, 0.7, "note"), (0.7, 0.95, "age"), (0.5, 0.7, "age")]
    {
        let (mut fixture, _directory) = create_fixture(note_accuracy, age_accuracy);
        fixture.try_grow(1).unwrap();
        assert_eq!(fixture.state[ROOT].get_test().unwrap().feature, expected);
    }
}

#[test]
fn the_teacher_reads_texts_from_the_state_without_an_encoder() {
    let (mut fixture, _directory) = create_fixture(0.95, 0.5);
    fixture.try_grow(1).unwrap();
    let reopened = Learner::new(fixture.learner.get_dataset().cloned());
    for (node, estimate) in reestimate_subtree(&reopened, &fixture.state, ROOT)
        .into_iter()
        .skip(1)
    {
        assert_eq!(estimate, fixture.state[node].estimate);
        assert!(
            estimate.probs.iter().any(|prob| *prob > 0.8),
            "{estimate:?}"
        );
    }
}

#[test]
fn a_vetoed_test_shares_no_phrase_with_its_replacement() {
    let (mut fixture, _directory) = create_fixture(0.95, 0.5);
    fixture.try_grow(1).unwrap();
    let mut vetoed = fixture.state[ROOT].get_test().unwrap().clone();
    let Predicate::Similar(contrast) = &mut vetoed.predicate else {
        panic!("{vetoed:?} is not a similar test");
    };
    contrast.yes.truncate(1);
    contrast.no.truncate(1);
    let vetoed_phrases = [contrast.yes[0].clone(), contrast.no[0].clone()];
    fixture.apply_event(TreeEvent::Vetoed(Veto {
        node: ROOT,
        target: VetoTarget::Test(vetoed),
        reason: String::new(),
        by: "tester".into(),
    }));
    fixture.try_grow(1).unwrap();
    let replacement = fixture.state[ROOT]
        .get_test()
        .unwrap()
        .get_contrast()
        .unwrap();
    let mut phrases = replacement.yes.iter().chain(&replacement.no);
    assert!(
        phrases.all(|phrase| !vetoed_phrases.contains(phrase)),
        "{replacement:?}"
    );
}

#[test]
fn refinement_replaces_phrases_that_miss_most_of_a_class() {
    let (mut fixture, _directory) = create_fixture(1.0, 0.5);
    fixture.try_grow(1).unwrap();
    let job = JobContext {
        client: fixture.create_client(),
        handle: JobHandle::default(),
        on_event: Box::new(drop),
    };
    let mut weak_test = fixture.state[ROOT].get_test().unwrap().clone();
    if let Predicate::Similar(contrast) = &mut weak_test.predicate {
        (contrast.yes, contrast.no) = (vec!["cough".into()], vec!["fever".into()]);
    }
    let encoder = job.get_encoder().unwrap();
    let preview = preview_similar_test(
        &fixture.learner,
        (&fixture.state, ROOT),
        weak_test,
        true,
        encoder,
        &job.handle,
    );
    let scored = preview.unwrap().scored;
    fixture.apply_event(scored.scores);
    fixture.apply_event(TreeEvent::Split {
        node: ROOT,
        candidate: Box::new(scored.candidate),
        depth: 0,
    });
    let count_errors = |state: &TreeState| -> u32 {
        let leaves = ROOT.get_children().into_iter();
        leaves
            .map(|leaf| state[leaf].estimate.counts.iter().min().unwrap())
            .sum()
    };
    assert!(count_errors(&fixture.state) > 20);

    let events = refine_subtree(
        &fixture.learner,
        &fixture.state,
        ROOT,
        None,
        &job,
        &SearchProgress::default(),
    );
    let refined = fixture.state.with_events(&events.unwrap()).unwrap();
    assert_eq!(
        refined[ROOT].get_test().unwrap().get_kind(),
        TestKind::Similar
    );
    assert_eq!(count_errors(&refined), 0);
}
