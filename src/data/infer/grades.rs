//! Detects grades: "A1" to "G5", "AAA" to "BB-", "A+" to "F", or "1+" to "3-".

/// Ascending keys run from the first grade of a scale to its last.
type GradeKey = (u8, u8, u8);

/// A letter from A to G with a subgrade from 1 to 5.
fn parse_subgrade(category: &str) -> Option<GradeKey> {
    match *category.as_bytes() {
        [letter @ b'A'..=b'G', digit @ b'1'..=b'5'] => Some((letter, digit, 0)),
        _ => None,
    }
}

/// A digit, or a letter from A to G written up to three times, with an optional sign.
fn parse_signed_grade(category: &str) -> Option<GradeKey> {
    let (base, sign_rank) = match (
        category.strip_suffix('+'),
        category.strip_suffix(['-', '−']),
    ) {
        (Some(base), _) => (base, 0),
        (_, Some(base)) => (base, 2),
        _ => (category, 1),
    };
    match *base.as_bytes() {
        [digit @ b'1'..=b'9'] => Some((digit, 0, sign_rank)),
        [letter @ b'A'..=b'G', ref repeats @ ..]
            if repeats.len() < 3 && repeats.iter().all(|&other| other == letter) =>
        {
            Some((letter, 2 - repeats.len() as u8, sign_rank))
        }
        _ => None,
    }
}

/// The rank of each category if they form a scale of grades. Codes such as "A", "B", "C" or "A1",
/// "B2", "C3" are nominal: a scale has several main grades, and subdivides at least one.
pub fn rank_grades(categories: &[String]) -> Option<Vec<f64>> {
    let parse_all = |parse: fn(&str) -> Option<GradeKey>| {
        categories
            .iter()
            .map(|category| parse(category))
            .collect::<Option<Vec<_>>>()
    };
    // Blood groups always have a sign, and dipstick results such as "2+" never have a minus.
    let is_signed_scale = |keys: &Vec<GradeKey>| {
        let has_sign_rank = |rank| keys.iter().any(|key| key.2 == rank);
        has_sign_rank(1) && (keys.iter().all(|key| key.0 >= b'A') || has_sign_rank(2))
    };
    let keys = parse_all(parse_subgrade)
        .or_else(|| parse_all(parse_signed_grade).filter(is_signed_scale))?;
    let mut main_grades: Vec<u8> = keys.iter().map(|key| key.0).collect();
    main_grades.sort_unstable();
    main_grades.dedup();
    let get_rank = |key: &GradeKey| keys.iter().filter(|other| *other < key).count() as f64;
    (2..keys.len())
        .contains(&main_grades.len())
        .then(|| keys.iter().map(get_rank).collect())
}
