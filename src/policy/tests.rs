use serde_json::{Value, json};

use super::*;

#[test]
fn an_instance_is_kept_unless_it_has_grown_or_enough_are_idle() {
    let policy = Policy::new(Module::embedded().unwrap(), &json!({})).unwrap();
    let idle_after = |padding: usize| {
        let input = json!({"padding": "x".repeat(padding)});
        policy.evaluate::<Value>(&input, Timestamp::UNIX_EPOCH).unwrap();
        policy.idle.lock().len()
    };
    assert_eq!([0, 500_000, 5 << 20, 0].map(idle_after), [1, 1, 0, 1]);

    let spare = |_| Box::new(Instance::start(policy.module.code(), &policy.data).unwrap());
    policy.idle.lock().extend((0..MAX_IDLE).map(spare));
    assert_eq!(idle_after(0), MAX_IDLE);
}

#[test]
fn logs_name_a_policy_and_its_module_by_hash() {
    let policy = Policy::new(Module::embedded().unwrap(), &json!({})).unwrap();
    let shown = format!("{policy:?} {:?}", policy.module());
    assert!(shown.contains(policy.hash()) && shown.contains(policy.module().hash()));
}
