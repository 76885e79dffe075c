//! Tests of checklists grown from beliefs alone, and for several classes.

use super::*;
use crate::tree::{Author, Condition};

fn grow_checklist(mut fixture: GrowthFixture, depth: u32) -> GrowthFixture {
    let options = GrowthOptions {
        tests: vec![TestKind::Points],
        ..fixture.state.get_options().clone()
    };
    fixture.apply_event(TreeEvent::Options(options));
    fixture.with_grown_tree(depth)
}

#[test]
fn beliefs_alone_give_items_in_the_believed_directions() {
    for data in [Some(generate_patients(300, 0, |_, _, _| 0.5)), None] {
        let fixture = grow_checklist(GrowthFixture::new(data, true), 2);
        let (items, _) = fixture.get_root_test().get_checklist().unwrap();
        for Condition { test, side } in items.iter().map(|item| &item.condition) {
            match &test.predicate {
                Predicate::Category { yes, .. } => assert_eq!(yes, &["current"]),
                _ => assert_eq!(*side, Side::Yes, "{test:?}"),
            }
        }
        assert!(
            ["age", "weight"]
                .iter()
                .all(|name| fixture.get_root_test().reads_feature(name))
        );
        assert!(matches!(
            fixture.state[ROOT].get_split().unwrap().by,
            Author::Model(_)
        ));
        assert!(fixture.predict_risk(75.0, 2, 70.0) > 2.0 * fixture.predict_risk(25.0, 0, 30.0));
    }
}

#[test]
fn three_classes_get_a_checklist_for_each_boundary() {
    let mut data = generate_patients(600, 600, |_, _, _| 0.5);
    let [
        Column::Number(ages),
        Column::Category(smokers),
        _,
        Column::Number(weights),
    ] = &data.table.columns[..]
    else {
        panic!("the columns are age, smoker, note and weight");
    };
    let get_class = |row: usize| match (ages[row] > 50.0 && weights[row] > 40.0, smokers[row] == 2)
    {
        (true, _) => Some(0),
        (false, true) => Some(1),
        (false, false) => Some(2),
    };
    data.labels = (0..600).map(get_class).collect();
    let mut task = make_task();
    task.classes.push(crate::task::Class {
        label: "other".into(),
        ..task.classes[0].clone()
    });
    let mut fixture = GrowthFixture::new(Some(data), false);
    let data = fixture.learner.get_dataset().unwrap().clone();
    fixture.state = TreeState::new(task, fixture.state.get_options().clone(), vec![]);
    let state = grow_checklist(fixture, 4).state;
    let leaves = state.route_to_leaves(state.make_routing_context(&data.table), &data.working_rows);
    let decisions = state.compute_decisions();
    let errors = leaves
        .iter()
        .zip(&data.labels)
        .filter(|(leaf, label)| Some(decisions[leaf]) != **label);
    // A candidate cut can miss a boundary by one value in 61, on each of two features.
    assert!(errors.count() <= 600 * 2 / 61);
    assert!(state.list_checklists().len() > 1);
}
