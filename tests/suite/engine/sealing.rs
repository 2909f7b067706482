//! Where a write's stored documents go.

use blastgate::gate::Sealed;
use serde_json::{Value, json};

use super::{
    toy::{Write, set},
    world::World,
};

fn noise(length: usize) -> Value {
    let mut random = fastrand::Rng::with_seed(1);
    json!((0..length).map(|_| random.alphanumeric()).collect::<String>())
}

#[tokio::test]
async fn a_document_stays_readable_is_packed_or_goes_to_the_vault_and_comes_back_whole() {
    let world = World::plain();
    // The document, whether it is secret, and whether it is plain, is packed, or takes how many items.
    for (n, (reverse, secret, form)) in (0..).zip([
        (noise(4094), false, (true, false, 0)),
        (noise(4095), false, (false, true, 0)),
        (noise(1), true, (false, false, 1)),
        (noise(200_000), false, (false, false, 1)),
        (noise(1_300_000), false, (false, false, 2)),
    ]) {
        let id = world.expect("allowed", &Write { reverse: reverse.clone(), secret, ..set("dev/a", n) }).await;
        let sealed = world.entry(&id).await.spec.reverse.unwrap();
        assert_eq!((sealed.json.is_some(), sealed.gzip.is_some(), sealed.secrets.len()), form);
        assert!(world.records.vault.unseal(&sealed).await.unwrap() == reverse);
    }
    let damaged = Sealed { gzip: Some("AAAA".into()), ..Sealed::default() };
    let error = world.records.vault.unseal(&damaged).await.unwrap_err().to_string();
    assert!(error.starts_with("a stored payload is unreadable"), "{error}");
}
