//! What each command shows for the demo's sample.

use insta::assert_snapshot;

use super::Home;

#[test]
fn demo() {
    assert_snapshot!(Home::new().run(&["demo"]));
}
