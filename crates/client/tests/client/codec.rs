//! Templates come back as they went out, or are refused.

use opennebula_client::{
    Attribute, Object, Permissions, Template, Vector, check_key, check_name, check_value, kind,
};
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

/// Text made mostly of what means something to XML or to the text syntax.
fn hostile() -> impl Strategy<Value = String> {
    let pieces: &[&str] = &[
        "\"",
        "\\",
        "]",
        "[",
        "]]",
        ">",
        "<",
        "&",
        "&amp;",
        "&#x1F642;",
        "<![CDATA[",
        "</A>",
        "<A>",
        "=",
        ",",
        "#",
        "$",
        "\n",
        "\r\n",
        "\t",
        " ",
        "A",
        "A=\"1\"",
        "ż",
        "日",
        "\u{85}",
        "\u{2028}",
    ];
    vec(prop_oneof![100 => select(pieces).prop_map(str::to_owned), 1 => any::<char>().prop_map(String::from)], 0..6)
        .prop_map(|pieces| pieces.concat())
}

fn template() -> impl Strategy<Value = Template> {
    let key = || prop_oneof![30 => select(&["A", "b", "_c", "Disk_1"][..]).prop_map(str::to_owned), 1 => hostile()];
    let single = (key(), hostile()).prop_map(Attribute::from);
    let vector = (key(), vec((key(), hostile()), 1..4)).prop_map(|(name, pairs)| {
        let mut vector = Vector::new(&name);
        vector.extend(pairs);
        Attribute::from(vector)
    });
    vec(prop_oneof![single, vector], 0..5).prop_map(Template::from_iter)
}

fn all_pairs(template: &Template, test: impl Fn(&str, &str) -> bool) -> bool {
    template.singles().all(|(key, value)| test(key, value))
        && template.all_vectors().all(|vector| {
            test(vector.name(), "") && vector.iter().all(|(key, value)| test(key, value))
        })
}

fn storable(key: &str, value: &str) -> bool {
    check_key(key).is_ok() && check_value(value).is_ok()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn xml_carries_exactly_what_can_be_stored(template in template()) {
        match template.to_xml() {
            Ok(xml) => prop_assert_eq!(xml.parse(), Ok(template)),
            Err(_) => prop_assert!(!all_pairs(&template, storable)),
        }
    }

    #[test]
    fn text_carries_all_but_a_final_backslash(template in template()) {
        match template.to_text() {
            Ok(text) => prop_assert_eq!(text.parse(), Ok(template)),
            Err(_) => prop_assert!(!all_pairs(&template, |key, value| storable(key, value) && !value.ends_with('\\'))),
        }
    }

    #[test]
    fn whatever_parses_can_be_printed_again(pieces in vec(hostile(), 0..4)) {
        if let Ok(template) = pieces.concat().parse::<Template>() && let Ok(text) = template.to_text() {
            prop_assert_eq!(text.parse(), Ok(template));
        }
    }
}

#[test]
fn text_is_read_as_people_write_it() {
    let text = "# a VM\r\nname = web # here\r\nEMPTY=\nDISK = [\n  size = 1 , SIZE=2,\n  X=\"a\\\"b\\c\" ]\nNIC=[]";
    let mut expected = Template::new().with("NAME", "web").with("EMPTY", "");
    expected.push(Vector::new("DISK").with("SIZE", 1).with("X", "a\"b\\c"));
    expected.clear("NIC");
    assert_eq!(text.parse(), Ok(expected));
    let error = "A=1\nB=[X=1 Y=2]".parse::<Template>().unwrap_err();
    assert_eq!(
        error.to_string(),
        "line 2 of the template: expected a comma or a closing bracket"
    );
}

#[test]
fn setting_keeps_the_place_and_merging_replaces_whole_names() {
    let mut template: Template = "A=1 DISK=[X=1] A=2 DISK=[X=2] B=3".parse().unwrap();
    template.set("a", 4);
    template.merge("DISK=[Y=1]".parse().unwrap());
    assert_eq!(Ok(template), "A=4 B=3 DISK=[Y=1]".parse());
}

#[test]
fn what_the_server_cannot_store_is_refused() {
    assert!(
        ["a]]>b", "🙂", "\0", "\u{1B}", "\u{FFFE}"]
            .iter()
            .all(|value| check_value(value).is_err())
    );
    assert!(
        ["", "1A", "A B", "A-B", "Ż"]
            .iter()
            .all(|key| check_key(key).is_err())
    );
    assert!(
        ["", " ", "a/b", "a}", "a\n", &"ż".repeat(65)]
            .iter()
            .all(|name| check_name(name).is_err())
    );
    assert_eq!(check_name("web 1 (żółć)"), Ok(()));
    assert!(
        ["", "64", "648", "+64", "0640"]
            .iter()
            .all(|text| text.parse::<Permissions>().is_err())
    );
}

#[test]
fn an_editable_template_keeps_foreign_keys_and_drops_transient_ones() {
    let xml = "<VNET><ID>0</ID><TEMPLATE><A-B.C>1</A-B.C><VNET_UPDATE><MTU>1</MTU></VNET_UPDATE></TEMPLATE></VNET>";
    let editable = Object::<kind::Network>::from_xml(xml).unwrap().editable();
    assert_eq!(
        editable.to_xml().unwrap(),
        "<TEMPLATE><A-B.C><![CDATA[1]]></A-B.C></TEMPLATE>"
    );
}

#[test]
fn a_template_is_edited_in_place() {
    let mut template = Template::from_text("A=1 B=2 DISK=[X=1, Y=2] DISK=[X=2] OS=[Z=1]").unwrap();
    assert!(template.remove("a") && !template.remove("a"));
    template.retain(|attribute| attribute.name() != "B");
    assert_eq!(
        template.vector_mut("DISK").unwrap().remove("y").as_deref(),
        Some("2")
    );
    template
        .vectors_mut("DISK")
        .for_each(|disk| disk.set("SIZE", 3));
    template
        .vector_mut("DISK")
        .unwrap()
        .retain(|key, _| key != "X");
    template.set_vector(Vector::new("OS").with("ARCH", "arm"));
    template.set_in("CONTEXT", "K", "v");
    let expected = "DISK=[SIZE=3] DISK=[X=2, SIZE=3] OS=[ARCH=arm] CONTEXT=[K=v]";
    assert_eq!(template, expected.parse().unwrap());
}

#[test]
fn text_can_be_checked_before_it_is_sent() {
    use opennebula_client::{HostState, check_key, check_name, check_value};
    assert!(check_key("A_1").is_ok() && check_key("A B").is_err());
    assert!(check_name("web 1").is_ok() && check_name("a/b").is_err());
    assert!(check_value("a \"b\"").is_ok() && check_value("\u{1}").is_err());
    assert_eq!(
        HostState::from_name("init"),
        Some(HostState::from_number(0))
    );
}
