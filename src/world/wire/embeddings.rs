//! Embeddings. The same text always gets the same vector, and texts that share words get vectors that are close.

use base64::Engine;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::parts::{items, string, text_of};

/// An app's vector store is made for its model's size, so the sizes of the common models are known.
const SIZES: [(&str, usize); 8] = [
    ("text-embedding-3-large", 3072),
    ("gemini-embedding", 3072),
    ("text-embedding-004", 768),
    ("nomic-embed", 768),
    ("embeddinggemma", 768),
    ("mxbai-embed", 1024),
    ("bge-m3", 1024),
    ("all-minilm", 384),
];
const USUAL_SIZE: usize = 1536;
const LARGEST_SIZE: usize = 8192;
/// OpenAI's limit on the inputs of one request.
const MOST_INPUTS: usize = 2048;

fn vector(text: &str, model: &Value, asked: &Value) -> Vec<f32> {
    let known = SIZES.iter().find(|(name, _)| string(model).contains(name)).map(|(_, size)| *size);
    let size = asked.as_u64().map(|size| size as usize).or(known).unwrap_or(USUAL_SIZE).clamp(1, LARGEST_SIZE);
    let mut vector = vec![0.0_f32; size];
    for word in text.to_lowercase().split(|c: char| !c.is_alphanumeric()) {
        let hash = Sha256::digest(word);
        vector[usize::from(u16::from_le_bytes([hash[0], hash[1]])) % size] += 1.0;
    }
    let length = vector.iter().map(|part| part * part).sum::<f32>().sqrt();
    vector.into_iter().map(|part| part / length).collect()
}

/// One input or several, each as text or as a list of tokens.
fn vectors(body: &Value) -> Vec<Vec<f32>> {
    let input = &body["input"];
    let inputs = if input.is_array() && !input[0].is_number() { items(input).collect() } else { vec![input] };
    let embed = |input| vector(&crate::support::value::text(input), &body["model"], &body["dimensions"]);
    inputs.into_iter().take(MOST_INPUTS).map(embed).collect()
}

pub fn openai(body: &Value) -> Value {
    let data = vectors(body).into_iter().enumerate().map(|(index, vector)| {
        let bytes = Vec::from_iter(vector.iter().flat_map(|part| part.to_le_bytes()));
        let packed = (body["encoding_format"] == "base64").then(|| base64::prelude::BASE64_STANDARD.encode(bytes));
        json!({"object": "embedding", "index": index, "embedding": packed.map_or(json!(vector), Value::from)})
    });
    json!({"object": "list", "model": body["model"], "data": Vec::from_iter(data),
           "usage": {"prompt_tokens": 1, "total_tokens": 1}})
}

pub fn ollama(body: &Value) -> Value {
    match body["prompt"].as_str() {
        Some(prompt) => json!({"embedding": vector(prompt, &body["model"], &Value::Null)}),
        None => json!({"model": body["model"], "embeddings": vectors(body)}),
    }
}

pub fn gemini(body: &Value) -> Value {
    let embed = |request: &Value| {
        let text = text_of(&request["content"]["parts"]);
        json!({"values": vector(&text, &body["model"], &request["outputDimensionality"])})
    };
    match body.get("requests") {
        Some(requests) => json!({"embeddings": Vec::from_iter(items(requests).take(MOST_INPUTS).map(embed))}),
        None => json!({"embedding": embed(body)}),
    }
}
