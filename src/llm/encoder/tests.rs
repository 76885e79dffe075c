//! A tiny random BERT against candle-transformers, and the encoder's handling of unusual texts.

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{BertModel, Config};

use super::*;
use crate::llm::tests::write_tiny_encoder;

fn create_tiny_encoder() -> (tempfile::TempDir, TextEncoder) {
    let directory = tempfile::tempdir().unwrap();
    write_tiny_encoder(directory.path(), &["cough", "fever", "rash"]);
    let encoder = TextEncoder::new(directory.path().to_str(), false).unwrap();
    (directory, encoder)
}

fn embed_texts(encoder: &TextEncoder, texts: &[&str]) -> Vec<Embedding> {
    encoder.embed_texts(texts, &JobHandle::default()).unwrap()
}

#[test]
fn embedding_matches_candle_transformers() {
    let (directory, encoder) = create_tiny_encoder();
    let read_file = |name| std::fs::read(directory.path().join(name)).unwrap();
    let config: Config = serde_json::from_slice(&read_file("config.json")).unwrap();
    let weights = VarBuilder::from_buffered_safetensors(
        read_file("model.safetensors"),
        DType::F32,
        &Device::Cpu,
    );
    let reference = BertModel::load(weights.unwrap(), &config).unwrap();
    let tokens = Tensor::new(&[[1u32, 4, 3, 0, 5, 2]], &Device::Cpu).unwrap();
    let states = reference
        .forward(&tokens, &tokens.zeros_like().unwrap(), None)
        .unwrap();
    let mut expected: Vec<f32> = states.sum((0, 1)).unwrap().to_vec1().unwrap();
    operations::normalise_length(&mut expected);

    let actual = embed_texts(&encoder, &["Fever cough unknown rash"]).remove(0);
    for (actual, expected) in actual.iter().zip(expected) {
        assert!(
            (actual - expected).abs() < 1e-4,
            "{actual} is not {expected}"
        );
    }
}

#[test]
fn embedding_does_not_depend_on_the_batch() {
    let long_text = "cough rash fever ".repeat(50);
    let texts = ["fever", "", "rash cough rash", &long_text, "fever", "咳嗽"];
    let unbatched = texts.map(|text| embed_texts(&create_tiny_encoder().1, &[text]).remove(0));
    assert_eq!(embed_texts(&create_tiny_encoder().1, &texts), unbatched);
    assert!(unbatched[1].iter().all(|value| *value == 0.0));
}

#[test]
fn the_end_of_a_long_text_is_embedded() {
    let long_text = "cough ".repeat(130) + &"rash ".repeat(270);
    let embeddings = embed_texts(&create_tiny_encoder().1, &[&long_text, "cough", "rash"]);
    let [cough, rash] = [1, 2].map(|index| compute_similarity(&embeddings[0], &embeddings[index]));
    assert!(rash > cough, "{rash} is not above {cough}");
}

#[test]
fn an_unsupported_source_is_rejected_by_name() {
    let (directory, encoder) = create_tiny_encoder();
    std::fs::write(
        directory.path().join("config.json"),
        r#"{"model_type": "mpnet"}"#,
    )
    .unwrap();
    let error = encoder
        .embed_texts(&["cough"], &JobHandle::default())
        .unwrap_err();
    assert!(
        error.to_string().contains("encoder") && error.to_string().contains("\"mpnet\""),
        "{error}"
    );
    let error = TextEncoder::new(Some("minilm"), false).unwrap_err();
    assert!(error.to_string().contains("`minilm` is neither"), "{error}");
}
