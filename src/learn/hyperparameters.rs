//! The tuning constants of the learning algorithms. `docs/methods.md` describes each algorithm.

// Binning and sampling

/// The most candidate thresholds of a numeric feature.
pub const MAX_THRESHOLDS: usize = 200;
/// With more numeric features, a node searches only this many, chosen by a quick score.
pub const MAX_SEARCHED_NUMERIC_FEATURES: usize = 100;
/// Row and label counts use every row. All other statistics use a sample of at most this many.
pub const MAX_SAMPLED_ROWS: usize = 10_000;
/// The most bins whose rows are sorted in the search for a threshold inside a bin.
pub const MAX_SORTED_BINS: usize = 4;
/// Two cuts whose deviances differ by less than this are not distinguishable: it is the 95% critical
/// value of the likelihood ratio for a change point. The rounder cut is then preferred.
pub const DEVIANCE_TOLERANCE: f64 = 7.35;

// Eliciting beliefs

/// The number of features whose effects are requested at a node.
pub const FEATURES_PER_NODE: usize = 4;
/// The weight of the model's own checklist in its effects. The rest is that of its graded effects.
pub const CHECKLIST_EFFECT_WEIGHT: f64 = 0.4;
/// The log-odds of one point of the model's own checklist.
pub const LOG_ODDS_PER_POINT: f64 = 0.5;
/// A stated effect is clamped to this many log-odds.
pub const MAX_STATED_LOG_ODDS: f64 = 6.0;
/// An estimated class rate is raised to at least this.
pub const MIN_ESTIMATED_RATE: f64 = 0.01;
/// The maximum number of features in one request, regardless of the context length.
pub const MAX_FEATURES_PER_REQUEST: usize = 24;
/// The relative weights of a number's wordings: "is usually", "tends to be" and "typically has".
pub const NUMBER_WORDING_WEIGHTS: [f64; 3] = [1.0, 0.6, 0.5];
/// A feature with more categories is not probed once for each category, which is slow.
pub const MAX_OUTCOME_PROBE_CATEGORIES: usize = 8;
/// A name is opaque if its negative log-probability exceeds this many nats for each byte.
pub const OPAQUE_NAME_SURPRISAL: f64 = 3.0;
/// The limit is this instead if most of the task's names exceed it.
pub const UNUSUAL_NAME_SURPRISAL: f64 = 2.25;
/// The bytes added to a name's length in that test, since choosing any first word costs some nats.
pub const NAME_LENGTH_OFFSET: usize = 3;
/// A name of at most this many bytes is also scored in upper case.
pub const MAX_ACRONYM_BYTES: usize = 4;
/// The wordings' agreement over fewer numbers is too noisy to dismiss them.
pub const MIN_NUMBERS_TO_TEST_AGREEMENT: usize = 4;
/// Scales a server's Yes/No score margins for categories to match the other templates.
pub const YES_NO_SCORE_SCALE: f64 = 3.0;
/// The topic includes every feature whose log-probability gain over the baseline is within this
/// margin of the largest.
pub const TOPIC_LOG_PROB_MARGIN: f64 = 2.0;
/// The number of features probed again at a node.
pub const REPROBED_FEATURE_COUNT: usize = 3;

/// Probe scores have an arbitrary scale, so their summed log-odds are scaled to this standard
/// deviation.
pub const PROBE_LOG_ODDS_STD: f64 = 1.2;
/// The fraction of a slope effect that is a step at the model's threshold, if it gave one.
pub const THRESHOLD_STEP_FRACTION: f64 = 0.6;
/// Probed magnitudes are raised to this power, because a small model's larger effects are no more
/// often correct.
pub const PROBE_MAGNITUDE_EXPONENT: f64 = 0.7;
/// A category with this frequency gets half of its pooled effect.
pub const POOLING_SHRINKAGE: f64 = 0.02;
/// The weight of a feature's own effect in its pooled effect, where each other feature's is 1.
pub const POOLING_OWN_WEIGHT: f64 = 0.5;
/// The share of a number's pooled effect that follows its values, and not their ranks.
pub const POOLED_VALUE_SHARE: f64 = 0.5;
/// Those values are clipped at this many standard deviations.
pub const MAX_POOLED_Z_SCORE: f64 = 3.0;
/// In the belief review, the log-odds that a direction is right, for a belief of average size.
pub const REVIEW_CONFIDENCE_SCALE: f64 = 1.5;

// Relevance, cut-offs and typical values

/// With more labels, a probed model is not asked about relevance or cut-offs.
pub const MAX_LABELS_FOR_SURVEY_DETAILS: usize = 96;
/// A feature is irrelevant if the probed log-odds of its relevance are below this.
pub const MIN_RELEVANCE_WITHOUT_TABLE: f64 = -1.0;
/// The same with a table, whose terse column names score lower.
pub const MIN_RELEVANCE_WITH_TABLE: f64 = -2.5;
/// They must also be this far below those of the most relevant feature.
pub const MIN_RELEVANCE_GAP: f64 = 1.0;
/// With a table, a probed model is asked for the cut-offs of this many of the best numbers.
pub const MAX_CUT_OFFS_WITH_TABLE: usize = 2;
/// A cut-off within this fraction of the range from either end is taken to be in another unit.
pub const MIN_CUT_OFF_MARGIN: f64 = 0.001;
/// The fraction of the gain that may be lost to the model's threshold when there are no labels. It
/// decreases with the label count.
pub const MAX_CUT_OFF_LOSS: f64 = 0.1;
/// Probed class rates are discarded if their sum differs from 1 by more than this.
pub const MAX_RATE_SUM_ERROR: f64 = 0.25;
/// A lower probed class rate is raised to this.
pub const MIN_PROBED_RATE: f64 = 0.1;
/// The weight of the uniform distribution in probed category shares.
pub const UNIFORM_SHARE_WEIGHT: f64 = 0.25;
/// The least share of the synthetic rows on each side of a threshold, if only a median is stated.
pub const MIN_SYNTHETIC_SIDE_SHARE: f64 = 0.1;
/// The least weight of a category among the synthetic rows.
pub const MIN_SYNTHETIC_CATEGORY_SHARE: f64 = 0.01;

// The teacher model

/// The teacher model trains on at most this many labels. A node's label counts always include all
/// of them.
pub const MAX_TRAINING_LABELS: usize = 4000;
/// A class that would get less than this share of an even division of [`MAX_TRAINING_LABELS`] is oversampled.
pub const MIN_CLASS_SHARE: f64 = 0.1;
/// With fewer labels, quadratic terms and extra random splits overfit, so they are disabled.
pub const MIN_LABELS_FOR_COMPLEX_FIT: usize = 40;
/// The prior mean and variance of the coefficient that scales the beliefs.
pub const BELIEF_COEFFICIENT_PRIOR: (f64, f64) = (0.9, 0.2);
/// The share of a feature's correction variance that a belief removes when there are no labels, and
/// the label count that halves that share.
pub const BELIEF_EXPLAINED_VARIANCE: (f64, f64) = (0.85, 48.0);
/// The total prior variance of the corrections in log-odds, divided equally among the features.
pub const CORRECTION_VARIANCE: f64 = 2.0;
/// Gives the quadratic term about a third of the prior variance of the linear term.
pub const QUADRATIC_SCALE: f64 = 1.8;
/// Only this many of the most frequent categories get an indicator term.
pub const MAX_INDICATOR_TERMS: usize = 32;
/// The fraction of the labelled rows that each tree is trained on.
pub const FOREST_SUBSAMPLE_FRACTION: f64 = 0.65;
/// The fewest labels in a leaf of a randomised tree.
pub const FOREST_MIN_SAMPLES_LEAF: usize = 3;
/// The depth limit of a randomised tree.
pub const FOREST_MAX_DEPTH: u32 = 24;
/// The number of folds that fit the forest's weight.
pub const BLEND_FOLD_COUNT: usize = 4;
/// No further fold is fitted once about this many labels have been predicted.
pub const BLEND_VALIDATION_ROWS: usize = 500;
/// The prior mean of the forest weight, and the prior's strength in units of squared disagreement.
pub const FOREST_WEIGHT_PRIOR: (f64, f64) = (0.4, 3.0);
/// The label count that halves the forest weight, if no feature has a belief and if all have one.
pub const FOREST_HALF_WEIGHT_LABELS: (f64, f64) = (4.0, 16.0);
/// The weight in labels of the teacher model at a node, with no labels and no beliefs. Half of all
/// the labels are added to it, up to [`MAX_TEACHER_WEIGHT`].
pub const MIN_TEACHER_WEIGHT: f64 = 24.0;
pub const MAX_TEACHER_WEIGHT: f64 = 150.0;
/// The further weight in labels if every feature has a belief.
pub const SURVEY_WEIGHT: f64 = 96.0;

// Node estimates

/// The teacher model's weight, in labels, under a question, and under any text test if it has no
/// scores of the texts.
pub const TEXT_TEST_PRIOR_WEIGHT: f64 = 3.0;
/// The weight, in labels, of a probability that the model gave directly for a node, as in the paper
/// method.
pub const NODE_PRIOR_WEIGHT: f64 = 8.0;
/// The deviance, at two classes, that a search over thousands of cuts does not reach by chance.
pub const REJECTION_DEVIANCE: f64 = 20.0;
/// The weight, in labels, of a prior that the labels have rejected.
pub const REJECTED_PRIOR_WEIGHT: f64 = 1.0;
/// Standard deviations by which groups must differ from their priors to count as overdispersed.
pub const OVERDISPERSION_Z_SCORE: f64 = 3.0;

// Growth

/// The fraction of the gain that may be lost to a rounder threshold when there are no labels. It
/// decreases with the label count.
pub const MAX_ROUNDING_LOSS: f64 = 0.04;
/// The maximum number of candidates stored on a node.
pub const MAX_STORED_CANDIDATES: usize = 8;
/// A split must remove more than this fraction of its node's impurity.
pub const MIN_RELATIVE_GAIN: f64 = 0.001;
/// A smaller share is enough if its chi-squared statistic reaches this. The first cut around a
/// narrow band of a rare class removes little impurity, however certain it is.
pub const SIGNIFICANT_CHI_SQUARED: f64 = 30.0;
/// The paper stops splitting once the probability of a class reaches this value.
pub const DEFAULT_CONFIDENCE: f64 = 0.9;

/// The number of quantiles of the teacher's probabilities that define the ranking criterion.
pub const RANKING_QUANTILE_COUNT: usize = 256;
/// The weight of Gini impurity in the ranking criterion. It scores the splits that the labels
/// support outside the range of the teacher's probabilities.
pub const RANKING_GINI_WEIGHT: f64 = 0.1;
/// From this many labels, Gini impurity locates a threshold within `THRESHOLD_REGION_SHARE` of the
/// node's rows on each side of the ranking criterion's best.
pub const MIN_LABELS_TO_LOCATE_THRESHOLD: usize = 1_000;
pub const THRESHOLD_REGION_SHARE: f64 = 0.01;
/// With any number of labels it does so in this wider region, if its best threshold there has
/// `MIN_PURE_SIDE_LABELS` on one side, all of one class.
pub const PURE_BOUNDARY_REGION_SHARE: f64 = 0.04;
pub const MIN_PURE_SIDE_LABELS: f64 = 30.0;
/// The default minimum leaf size is the square root of the row count over this, within
/// `1..=MAX_DEFAULT_MIN_LEAF`.
pub const MIN_LEAF_DIVISOR: f64 = 3.0;
pub const MAX_DEFAULT_MIN_LEAF: f64 = 10.0;

// Tree size

/// The increase in the size objective that one more condition must give.
pub const CONDITION_PENALTY: f64 = 0.0015;
/// The size objective is AUC plus this multiple of the Brier skill score, which still rises where
/// AUC is near 1.
pub const BRIER_SKILL_WEIGHT: f64 = 0.1;
/// From this many labels, cross-validation selects the size.
pub const MIN_LABELS_TO_SELECT_SIZE: usize = 128;
/// The same, for a table with no unlabelled row and no belief, where the labels are all there is.
pub const MIN_COMPLETE_LABELS_TO_SELECT_SIZE: usize = 20;
/// The best cross-validated AUC must exceed 0.5 by `sqrt(this * ln(label count))` standard errors.
pub const SIGNAL_TEST_SCALE: f64 = 1.4;
/// The size of a tree that is not cross-validated.
pub const MAX_UNVALIDATED_CONDITIONS: u32 = 15;
/// In such a tree, the least ratio of a class's odds between the sides of a split.
pub const MIN_UNVALIDATED_ODDS_RATIO: f64 = 1.15;
/// The deviance, at one degree of freedom, at which a split may exceed a selected size.
pub const SIGNIFICANT_DEVIANCE: f64 = 30.0;
/// The greatest size that is cross-validated.
pub const MAX_CURVE_CONDITIONS: u32 = 31;
/// The most cross-validation folds.
pub const SIZE_FOLD_COUNT: usize = 5;
/// The most labelled rows, and the most unlabelled rows, that one fold trains on.
pub const MAX_FOLD_TRAINING_ROWS: usize = 2_000;
/// The most rows that one fold is scored on.
pub const MAX_FOLD_VALIDATION_ROWS: usize = 5_000;
/// No further fold is fitted once this many rows have been scored.
pub const SIZE_VALIDATION_ROWS: usize = 1_500;
/// The limits on a fold's rows leave each class at least this many.
pub const MIN_FOLD_CLASS_ROWS: usize = 100;

// Validation

/// The default number of folds for a cross-validated score.
pub const SCORE_FOLD_COUNT: usize = 5;
/// Two tests or rules are similar if the phi coefficient of their outcomes reaches this.
pub const MIN_RECURRENCE_CORRELATION: f64 = 0.8;
/// That coefficient is computed on at most about this many rows.
pub const MAX_RECURRENCE_ROWS: usize = 5_000;
/// The CART comparator grows to this multiple of its size before it is pruned.
pub const CART_GROWTH_FACTOR: usize = 2;
/// The logistic comparators train on at most about this many labels.
pub const MAX_LOGISTIC_LABELS: usize = 20_000;
/// The best single feature is sought among this many, chosen by a score test.
pub const SINGLE_FEATURE_SHORTLIST_SIZE: usize = 4;

// Checklists

/// The most items of a proposed checklist when no condition budget applies.
pub const DEFAULT_CHECKLIST_ITEMS: usize = 7;
/// A checklist is fitted to at most this many rows.
pub const MAX_CHECKLIST_ROWS: usize = 4000;
/// Items come from this many features, those with the best single cuts.
pub const MAX_CHECKLIST_FEATURES: usize = 64;
/// In a multiclass task, a checklist is tried for this many of a node's most likely classes.
pub const MAX_CHECKLIST_CLASSES: usize = 4;
/// Added to both terms of the odds, so that near-certain rows do not dominate the fit.
pub const CHECKLIST_PROB_SMOOTHING: f64 = 0.02;
/// The weight of a label's residual in the target, which restores sharp cuts that the teacher
/// model smooths.
pub const CHECKLIST_LABEL_WEIGHT: f64 = 1.5;
/// The L0 penalty for each item, as a fraction of the variance of the targets.
pub const PENALTY_PER_ITEM: f64 = 0.001;
/// An item must be true of this fraction of the rows, and false of as many.
pub const MIN_ITEM_SHARE: f64 = 0.01;
/// The least row count that [`MIN_ITEM_SHARE`] gives.
pub const MIN_ITEM_ROWS: f64 = 3.0;

// Suggested formulas

/// With fewer labels, no difference between a formula and its columns is significant.
pub const MIN_LABELS_FOR_FORMULAS: usize = 50;
/// The search samples at most this many labelled rows.
pub const MAX_FORMULA_LABELS: usize = 4000;
/// A column with fewer distinct values is a code or a flag, and not an amount.
pub const MIN_OPERAND_VALUES: usize = 8;
/// The most columns whose pairs are screened.
pub const MAX_FORMULA_OPERANDS: usize = 40;
/// The number of screened formulas that are cross-validated.
pub const FORMULA_SHORTLIST_SIZE: usize = 20;
pub const FORMULA_FOLD_COUNT: usize = 5;
pub const FORMULA_BIN_COUNT: usize = 32;
/// The depth limit of the trees that compare a formula with its columns.
pub const FORMULA_TREE_DEPTH: u32 = 2;
/// The weight, in labels, of the parent's probabilities in a node of those trees.
pub const FORMULA_LEAF_PRIOR_WEIGHT: f64 = 10.0;
/// Standard errors by which a formula must beat its columns. It allows for the many pairs tried.
pub const MIN_FORMULA_Z_SCORE: f64 = 3.0;
/// The fraction of its columns' Brier loss that a formula must remove.
pub const MIN_FORMULA_ERROR_REDUCTION: f64 = 0.03;
pub const MAX_SUGGESTED_FORMULAS: usize = 3;

// Phrases and questions

/// The most words in a phrase.
pub const MAX_NGRAM_WORDS: usize = 3;
/// The most phrases in one test.
pub const MAX_PHRASES: usize = 8;
/// A phrase in fewer documents is likely noise and could disclose one of them.
pub const MIN_DOCUMENT_FREQUENCY: usize = 3;
/// The number of phrases that are matched exactly against every text.
pub const PHRASE_SHORTLIST_SIZE: usize = 400;
/// The greedy search restarts from this many top phrases, because the single best is often a local
/// optimum.
pub const SEED_PHRASE_COUNT: usize = 12;
/// The minimum number of cases for a question search, as in the paper.
pub const MIN_CASES_FOR_QUESTION: usize = 10;
/// A column is prose if most of its non-empty texts have at least this many words.
pub const MIN_PROSE_WORDS: usize = 6;
/// The Gini impurity below which the paper stops searching.
pub const MIN_IMPURITY: f64 = 0.01;
/// The default number of revisions of a question in the paper method.
pub const PAPER_STEPS: u32 = 10;
/// The default number of revisions in the guided method.
pub const GUIDED_STEPS: u32 = 3;
/// The prompt tokens for growing or refining a tree of questions with a low-throughput model.
pub const QUESTION_TREE_TOKENS: f64 = 8_000.0;
/// The same for improving a tree of other tests, and for fitting one given question.
pub const QUESTION_PASS_TOKENS: f64 = 4_400.0;
/// The pass is skipped if its smallest sample costs more than this multiple of its budget.
pub const MAX_PASS_OVERRUN: f64 = 1.3;
/// The multiple of these budgets for any other model.
pub const FAST_MODEL_BUDGET_FACTOR: f64 = 40.0;
/// A node's share of its subtree's budget is this over its effective number of classes.
pub const NODE_BUDGET_SCALE: f64 = 2.5;
pub const MAX_NODE_BUDGET_SHARE: f64 = 0.9;
/// The shares of a node's budget by which the direct questions, the revisions and the halving
/// end. The remainder is for the rows of which the classifier is unsure.
pub const SCREENING_BUDGET_SHARE: f64 = 0.55;
pub const REVISION_BUDGET_SHARE: f64 = 0.65;
pub const HALVING_BUDGET_SHARE: f64 = 0.92;
/// A text that costs more than this share of a node's budget is sampled last.
pub const MAX_TEXT_BUDGET_SHARE: f64 = 0.04;
/// The time to write one question, in prompt tokens.
pub const DRAFT_TOKENS: f64 = 150.0;
/// The limits on the number of rows that score a question and train its classifier.
pub const MIN_SAMPLE_ROWS: usize = 16;
pub const MAX_SAMPLE_ROWS: usize = 256;
/// Every question is evaluated on this many rows, or on this many for each class if that is more.
pub const SCREENING_ROWS: usize = 32;
pub const SCREENING_ROWS_PER_CLASS: usize = 12;
/// The most questions in the first round of halving.
pub const MAX_SURVIVORS: usize = 3;
/// A question survives a round if it is within this many standard errors of the best.
pub const HALVING_Z_SCORE: f64 = 1.5;
/// The maximum number of classes that get a direct question as an initial candidate.
pub const MAX_SEED_QUESTIONS: usize = 6;
pub const MAX_RUNNER_UP_QUESTIONS: usize = 2;
/// A question with this share of a perfect question's score is not revised.
pub const NEAR_PERFECT_SCORE_SHARE: f64 = 0.85;
/// The questions written at each step, of which the encoder selects one.
pub const DRAFTS_PER_STEP: usize = 2;
/// A draft is answered only if its score by the encoder has this ratio to the best question's.
pub const MIN_DRAFT_SCORE_RATIO: f64 = 0.5;
/// Selecting a question and its cut-off reaches about this chi-squared statistic by chance.
pub const MIN_QUESTION_CHI_SQUARED: f64 = 9.0;
/// The lower limit for a first question that has no competitor and was put to a sample.
pub const MIN_SAMPLED_CHI_SQUARED: f64 = 6.0;
pub const MAX_KEYWORDS: usize = 3;
/// The search for keywords restarts from this many of the best.
pub const KEYWORD_SEED_COUNT: usize = 6;
/// A keyword must add this much to sensitivity plus specificity, and reach this chi-squared.
pub const MIN_KEYWORD_GAIN: f64 = 0.05;
pub const MIN_KEYWORD_CHI_SQUARED: f64 = 4.0;
/// The weight of a misrouted case, relative to the others of its class, in selecting keywords.
pub const ERROR_GROUP_WEIGHT: f64 = 3.0;
/// The L2 penalty of a regression on unit-length embeddings.
pub const EMBEDDING_RIDGE_PENALTY: f64 = 0.5;
/// The model is asked about a row if the less likely answer has more than this probability.
pub const MIN_UNSURE_PROBABILITY: f64 = 0.2;
/// Two sides with one decision are alike if no class's probability differs by this much.
pub const MAX_ALIKE_PROB_DIFFERENCE: f64 = 0.1;
/// With no labels, the most rows that get pseudo-labels, and the least Gini gain on them.
pub const PSEUDO_LABEL_ROWS: usize = 64;
pub const MIN_PSEUDO_LABEL_GAIN: f64 = 0.01;
/// With no table, the assumed rate of "yes" to a direct question in its own class.
pub const ASSUMED_QUESTION_SENSITIVITY: f64 = 0.8;
/// A question costs a model call for every prediction, so it must outscore other kinds of test by
/// this factor.
pub const QUESTION_GAIN_FACTOR: f64 = 1.1;
/// Where other kinds of test are allowed, a question must remove this fraction of the root's
/// impurity.
pub const QUESTION_MIN_GAIN: f64 = 0.05;
/// A question with fewer rows on one side is treated as overfitted.
pub const MIN_ROWS_PER_SIDE: usize = 3;
/// The width of the soft split around a cut-off, as a fraction of the standard deviation of the
/// answer logits. It is the first constant plus the second over the number of answers.
pub const CUTOFF_BANDWIDTH: (f64, f64) = (0.1, 8.0);
/// The assumed standard deviation of a class's log-odds across texts. The model's answers are used
/// only as a ranking.
pub const PSEUDO_LABEL_LOG_ODDS_STD: f64 = 1.2;

// Similar tests and the text model

/// The maximum total size of the texts that are searched for phrases.
pub const MAX_CORPUS_BYTES: usize = 2 << 20;
/// The most phrases that are embedded as candidates.
pub const MAX_CANDIDATE_PHRASES: usize = 1_500;
/// The most phrases on each side of a fitted test.
pub const MAX_SIMILAR_PHRASES: usize = 8;
/// The relative increase in the score that one more phrase must give.
pub const MIN_PHRASE_IMPROVEMENT: f32 = 0.0007;
/// A phrase's own correlation with its side must be this share of the best phrase's.
pub const MIN_PHRASE_CORRELATION_SHARE: f64 = 0.1;
/// It must also be this many standard errors above zero, or a small node would get lucky words.
pub const MIN_PHRASE_Z_SCORE: f64 = 2.0;
/// The ridge penalty of the direction that the phrases approximate.
pub const SIMILAR_RIDGE: f32 = 0.3;
/// The weight of a row's label in its target. The rest is that of the teacher model.
pub const SIMILAR_LABEL_WEIGHT: f64 = 0.9;
/// The most rows that a test is fitted to.
pub const MAX_SIMILAR_CASES: usize = 2_000;
/// A test is tried for this many of a node's most likely classes.
pub const MAX_SIMILAR_CLASSES: usize = 4;
/// The width of the soft split around a margin, as a fraction of the scores' standard deviation.
pub const SIMILAR_MARGIN_BANDWIDTH: f64 = 0.125;
/// A margin of zero is preferred if it has this share of the best gain.
pub const ZERO_MARGIN_GAIN_SHARE: f64 = 0.998;
/// In a tree of automatic size, a test must remove this share of the root's impurity.
pub const MIN_SIMILAR_GAIN_SHARE: f64 = 0.008;
/// The same, for a test whose sides have the same likeliest class.
pub const MIN_UNDECISIVE_GAIN_SHARE: f64 = 0.04;
/// The most distinct texts that the text model is fitted to. Its cost is cubic in this.
pub const MAX_TEXT_MODEL_LABELS: usize = 2_000;
pub const TEXT_MODEL_RIDGE: f32 = 1.0;
/// The weight of shared words in the text model's kernel. Embeddings have a weight of 1.
pub const WORD_KERNEL_WEIGHT: f32 = 0.5;
/// The prior mean and standard deviation of the log-odds for each unit of the text model's score.
pub const TEXT_SCORE_SCALE: f64 = 5.0;
pub const TEXT_SCORE_SCALE_STD: f64 = 5.0;
/// The score for each unit of similarity to a class description. With `TEXT_SCORE_SCALE` it gives
/// the factor of 20 that sentence encoders are trained with.
pub const DESCRIPTION_SCORE_SCALE: f64 = 4.0;
/// Without labels, the log-odds of a pseudo-label for each standard deviation of similarity.
pub const PSEUDO_LABEL_SHARPNESS: f64 = 2.0;
/// The weight of the pseudo-labels' centroids. The rest is that of the descriptions.
pub const SELF_TRAINING_WEIGHT: f64 = 0.7;
/// Without a table, the assumed score of the class whose description is nearest.
pub const SYNTHETIC_TEXT_SCORE: f64 = 0.3;

// Rules

/// The minimum number of labelled rows for distilling rules.
pub const MIN_LABELS_FOR_RULES: usize = 20;
/// The maximum number of rules selected automatically, as in the paper.
pub const DEFAULT_MAX_RULES: usize = 15;
/// The number of folds that score each rule count.
pub const RULE_FOLD_COUNT: usize = 4;
/// The most trees in a boosted ensemble, as in the paper.
pub const BOOSTING_MAX_TREES: usize = 500;
/// The minimum ensemble size, which provides enough candidate rules even if early stopping triggers
/// at once.
pub const BOOSTING_MIN_TREES: usize = 30;
/// Boosting stops after this many trees without a better validation score.
pub const EARLY_STOPPING_ROUNDS: usize = 25;
/// The L2 penalty on the leaf values of a boosted tree.
pub const L2_REGULARISATION: f32 = 2.0;
/// The nodes of the earliest trees are kept, because they have the largest effects.
pub const MAX_CANDIDATE_RULES: usize = 3_000;
/// The L0 penalty for each feature in a rule, as a fraction of the variance of the ensemble's
/// probabilities.
pub const PENALTY_PER_FEATURE: f64 = 0.0005;
/// The ridge penalty as a fraction of the row count. It shrinks the effects of rules with low
/// support.
pub const RIDGE_PENALTY: f64 = 0.002;
/// The ridge is at most this share of the rarest class's rows, or it would erase that class's rule.
pub const MAX_RIDGE_CLASS_SHARE: f64 = 0.05;
/// The number of rows that fit the weight of a model's answers beside the rules.
pub const LLM_BLEND_VALIDATION_ROWS: usize = 40;
/// A weight that only breaks ties among cases that match the same rules.
pub const MIN_BLEND_WEIGHT: f64 = 0.02;
