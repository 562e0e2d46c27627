//! Pod affinity, anti-affinity and topology spread.

use super::fixtures::*;
use crate::fit::{Applicant, HostId};
use crate::model::{Effect, Node, ObjectKey, Pod, PodRules, PodSelector, PodTerm, Snapshot, Spread, Taint, keys};

const SPREAD: &str = "TopologySpread";
const APART: &str = "PodAntiAffinity";
const NEAR: &str = "PodAffinity";

fn term(app: &str, key: &str) -> PodTerm {
    let pods =
        PodSelector { labels: Some(labelled("app", app)), namespaces: ["shop".into()].into(), namespace_labels: None };
    PodTerm { pods, topology_key: key.into() }
}

fn following(app: &str, affinity: Vec<PodTerm>) -> Pod {
    pod(app, PodRules { affinity, ..PodRules::default() })
}

fn avoiding(app: &str, term: PodTerm) -> Pod {
    pod(app, PodRules { anti_affinity: vec![term], ..PodRules::default() })
}

fn over_zones() -> Spread {
    Spread {
        term: term("web", keys::ZONE),
        max_skew: 1,
        min_domains: 1,
        honors_node_affinity: true,
        honors_taints: false,
    }
}

fn spreading(spread: Spread) -> Pod {
    pod("web", PodRules { spread: vec![spread], ..PodRules::default() })
}

/// Two nodes in zone a, of which the first has `pods`, one in zone b, and one in no zone.
fn zones_with(pods: &[Pod]) -> Snapshot {
    snapshot([node("a1", "a", pods), node("a2", "a", &[]), node("b1", "b", &[]), node("lost", "", &[])])
}

#[test]
fn affinity_needs_a_matching_pod_in_the_domain() {
    let cluster = zones_with(&[plain("db")]);
    assert_eq!(verdicts(&cluster, &following("web", vec![term("db", keys::ZONE)])), [FITS, FITS, NEAR, NEAR]);
    assert_eq!(verdicts(&cluster, &following("web", vec![term("db", keys::HOSTNAME)])), [FITS, NEAR, NEAR, NEAR]);
}

#[test]
fn one_pod_must_match_all_affinity_terms() {
    let follower = following("web", vec![term("db", keys::ZONE), term("cache", keys::ZONE)]);
    assert_eq!(verdicts(&zones_with(&[plain("db"), plain("cache")]), &follower), [NEAR; 4]);
}

#[test]
fn the_first_pod_of_a_group_that_follows_itself_starts_in_any_domain() {
    let web = following("web", vec![term("web", keys::ZONE)]);
    assert_eq!(placements(&zones_with(&[]), &[3, 2, 0, 2].map(|host| (web.clone(), host))), [NEAR, FITS, NEAR, FITS]);
}

#[test]
fn anti_affinity_holds_in_both_directions() {
    let shy = avoiding("web", term("db", keys::ZONE));
    assert_eq!(verdicts(&zones_with(&[plain("db")]), &shy), [APART, APART, FITS, FITS]);
    let cluster = zones_with(&[shy]);
    assert_eq!(verdicts(&cluster, &plain("db")), [APART, APART, FITS, FITS]);
    assert_eq!(verdicts(&cluster, &plain("cache")), [FITS; 4]);
}

#[test]
fn a_term_sees_only_its_namespaces() {
    let mut cluster = zones_with(&[Pod { key: ObjectKey::new("bank", "db"), ..plain("db") }]);
    cluster.namespaces.insert("bank".into(), [("tier", "gold")].into_iter().collect());
    let mut wide = term("db", keys::HOSTNAME);
    assert_eq!(verdicts(&cluster, &avoiding("web", wide.clone()))[0], FITS);
    wide.pods.namespace_labels = Some(labelled("tier", "gold"));
    assert_eq!(verdicts(&cluster, &avoiding("web", wide))[0], APART);
}

#[test]
fn a_spread_keeps_a_domain_within_max_skew_of_the_emptiest() {
    let cluster = zones_with(&[plain("web")]);
    assert_eq!(verdicts(&cluster, &spreading(over_zones())), [SPREAD, SPREAD, FITS, SPREAD]);
    assert_eq!(verdicts(&cluster, &spreading(Spread { max_skew: 2, ..over_zones() })), [FITS, FITS, FITS, SPREAD]);
    let steps = [2, 2, 2, 1].map(|host| (spreading(over_zones()), host));
    assert_eq!(placements(&cluster, &steps), [FITS, FITS, SPREAD, FITS]);
}

#[test]
fn a_spread_does_not_count_terminating_pods() {
    let cluster = zones_with(&[Pod { terminating: true, ..plain("web") }]);
    assert_eq!(verdicts(&cluster, &spreading(over_zones()))[0], FITS);
}

#[test]
fn too_few_domains_count_as_an_empty_one() {
    let cluster = snapshot([node("a1", "a", &[plain("web")]), node("b1", "b", &[plain("web")])]);
    assert_eq!(verdicts(&cluster, &spreading(Spread { min_domains: 2, ..over_zones() })), [FITS; 2]);
    assert_eq!(verdicts(&cluster, &spreading(Spread { min_domains: 3, ..over_zones() })), [SPREAD; 2]);
}

#[test]
fn a_zone_where_a_node_could_be_bought_counts_as_an_empty_domain() {
    let outcomes =
        simulate(&snapshot([node("a1", "a", &[plain("web")])]), &[spreading(over_zones())], |cluster, pods| {
            ["a", "b"].map(|zone| {
                let potential_locations = &[cluster.preview(node("new", zone, &[])).0.location];
                rule(cluster.check(Applicant { potential_locations, ..pods[0] }, HostId(0)))
            })
        });
    assert_eq!(outcomes, Ok([FITS, SPREAD]));
}

#[test]
fn the_inclusion_policies_decide_which_nodes_make_a_domain() {
    let tainted = Node { taints: vec![Taint::new("team", Effect::NoSchedule)], ..node("b1", "b", &[]) };
    let cluster = snapshot([node("a1", "a", &[plain("web")]), tainted]);
    let in_a = |honors_node_affinity, honors_taints| {
        let spread = vec![Spread { honors_node_affinity, honors_taints, ..over_zones() }];
        verdicts(&cluster, &pod("web", PodRules { nodes: in_zone("a"), spread, ..PodRules::default() }))[0]
    };
    assert_eq!([in_a(false, false), in_a(true, false), in_a(false, true)], [SPREAD, FITS, FITS]);
}
