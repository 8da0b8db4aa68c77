use opennebula_client::Object;
use opennebula_runtime::filter::{Candidate, Criterion, Filter, NotOne};

fn networks() -> Vec<Candidate> {
    let network = |(id, name, tier, ip)| {
        let xml = format!(
            "<VNET><ID>{id}</ID><NAME>{name}</NAME><STATE>1</STATE><TEMPLATE><TIER>{tier}</TIER><API_KEY>s3</API_KEY></TEMPLATE><AR_POOL><AR><AR_ID>0</AR_ID><TYPE>IP4</TYPE><IP>{ip}</IP><SIZE>16</SIZE></AR></AR_POOL></VNET>"
        );
        Candidate::network(&Object::from_xml(&xml).unwrap())
    };
    let all = [
        (1, "nodes-a", "nodes", "10.0.1.10"),
        (2, "nodes-b", "nodes", "10.0.2.10"),
        (3, "public", "edge", "10.0.3.250"),
    ];
    all.map(network).into()
}

fn tag(key: &str, value: &str) -> Criterion {
    Criterion::Tags([(key.to_owned(), value.to_owned())].into())
}

fn cidr(block: &str) -> Criterion {
    Criterion::Cidr(block.parse().unwrap())
}

fn one(criteria: &[Criterion]) -> Result<u32, NotOne> {
    Filter::new(criteria.to_vec())
        .one("network", &networks())
        .map(|it| it.id)
}

#[test]
fn every_criterion_must_hold() {
    assert_eq!(
        one(&[tag("tier", "nodes"), cidr("10.0.2.0/24")]).unwrap(),
        2
    );
    // Its range ends in the next block.
    assert!(one(&[cidr("10.0.3.0/24")]).is_err());
    assert!(matches!(
        one(&[tag("API_KEY", "s3")]),
        Err(NotOne::NoMatch(_))
    ));
    let newest = Filter::new([tag("tier", "nodes")]).most_recent(true);
    assert_eq!(newest.one("network", &networks()).unwrap().id, 2);
}

#[test]
fn no_match_counts_each_criterion_and_suggests() {
    let error = one(&[tag("TIER", "edge"), cidr("10.0.2.0/24")]).unwrap_err();
    let expected = "\
No network meets every criterion. This user can see 3 networks.

  tags = { TIER = \"edge\" } matches 1 network.
  cidr = \"10.0.2.0/24\" matches 1 network.

Each criterion matches something, but all must hold for the same object.";
    assert_eq!(error.to_string(), expected);

    let Err(NotOne::NoMatch(none)) = one(&[
        Criterion::Name("pubilc".into()),
        Criterion::State("up".into()),
    ]) else {
        unreachable!()
    };
    assert_eq!(none.nearest_names, ["public"]);
    assert_eq!(Vec::from_iter(none.states_in_use), ["READY"]);
}

#[test]
fn each_distinction_picks_the_first_match() {
    let Err(NotOne::Ambiguous(several)) = one(&[tag("TIER", "nodes")]) else {
        unreachable!()
    };
    let shown = Vec::from_iter(several.distinctions.iter().map(Criterion::to_string));
    assert_eq!(
        shown,
        ["id = 1", "name = \"nodes-a\"", "cidr = \"10.0.1.0/24\""]
    );
    for distinction in several.distinctions {
        assert_eq!(one(&[tag("TIER", "nodes"), distinction]).unwrap(), 1);
    }
}
