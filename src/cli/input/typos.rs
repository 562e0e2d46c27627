//! Finds what is mistyped in a manifest, and would otherwise change the plan in silence.

use rustc_hash::FxHashSet;
use serde_json::Value;
use strsim::damerau_levenshtein as distance;

use super::documents::Document;
use super::kinds::{self, KINDS, Kind, group_of};
use crate::api::Invalid;

/// Kinds without a say in planning that share an API group with kinds that have one.
const OTHER_KINDS: &str = "Binding ComponentStatus Config ConfigMap ControllerRevision Endpoints Event Eviction List \
    PodSecurityPolicy DeviceTaintRule ResourceQuota Secret Service ServiceAccount Status VolumeAttributesClass Workload PodGroup";

/// The fields that Kubernetes 1.35 to 1.37 have added, each after the field that holds it.
const NEWER_FIELDS: &str = "spec.scheduling spec.schedulingGroup spec.workloadRef spec.evictionResponders \
    spec.podPreemptionPolicy spec.preventPodSchedulingIfMissing spec.serviceAccountTokenInSecrets \
    volumeMounts.bindMountOptions emptyDir.mode grpc.mode httpGet.protocol configMap.defaultUser secret.defaultUser \
    downwardAPI.defaultUser projected.defaultUser items.user clusterTrustBundle.user serviceAccountToken.user \
    podCertificate.user podCertificate.userAnnotations";

/// The values of the fields for which planning takes an unknown one as the default, after the field that holds each.
const CHOICES: [(&str, &str, &[&str]); 9] = [
    ("tolerations", "operator", &["Equal", "Exists", "Gt", "Lt"]),
    ("tolerations", "effect", &["NoSchedule", "PreferNoSchedule", "NoExecute"]),
    ("topologySpreadConstraints", "whenUnsatisfiable", &["DoNotSchedule", "ScheduleAnyway"]),
    ("topologySpreadConstraints", "nodeAffinityPolicy", &["Honor", "Ignore"]),
    ("topologySpreadConstraints", "nodeTaintsPolicy", &["Honor", "Ignore"]),
    ("initContainers", "restartPolicy", &["Always", "Never", "OnFailure"]),
    ("ports", "protocol", &["TCP", "UDP", "SCTP"]),
    ("spec", "volumeMode", &["Filesystem", "Block"]),
    ("", "volumeBindingMode", &["Immediate", "WaitForFirstConsumer"]),
];

const RESOURCES: [&str; 5] = ["cpu", "memory", "ephemeral-storage", "storage", "pods"];

/// Each typo in the documents, with the document that has it.
pub fn find<'d>(documents: impl Iterator<Item = &'d Document>) -> Vec<(&'d Document, Invalid)> {
    // Replicas that are written out differ only in their names, so one of them is checked for all.
    let mut faultless = FxHashSet::default();
    let mut found = Vec::new();
    for document in documents.filter(|document| !is_from_dump(document)) {
        let fields = |value: &'d Value, but: &'static str| {
            value.as_object().into_iter().flatten().filter(move |(key, _)| *key != but)
        };
        let nameless: Vec<_> =
            fields(&document.body, "metadata").chain(fields(&document.body["metadata"], "name")).collect();
        if !faultless.contains(&nameless) {
            let typos = of_document(document);
            if typos.is_empty() {
                faultless.insert(nameless);
            }
            found.extend(typos.into_iter().map(|typo| (document, typo)));
        }
    }
    found
}

/// An API server has checked these already. A dump has many, and its classes may have fields that are newer than Joiner.
fn is_from_dump(document: &Document) -> bool {
    let is_class = document.kind.ends_with("NodeClass");
    (is_class || matches!(document.kind.as_str(), "Pod" | "Node" | "NodeClaim"))
        && document.body["metadata"]["uid"].is_string()
}

fn of_document(document: &Document) -> Vec<Invalid> {
    let (unknown, wrong_type) = match kinds::named(&document.kind) {
        Some(kind) if document.api_version == kind.api_version => kind.unknown_fields(&document.body),
        Some(kind) => return wrong_api_version(document, kind).into_iter().collect(),
        None => match kinds::unknown_class_fields(&document.api_version, &document.kind, &document.body) {
            Some(unknown) => (unknown, None),
            None => return misspelt_kind(document).into_iter().collect(),
        },
    };
    let unknown = unknown.into_iter().filter(|path| !is_newer(path));
    let mut typos: Vec<_> = unknown.map(|path| Invalid::new(path, "is not a known field, and is ignored")).collect();
    typos.extend(wrong_type);
    check_choices(&document.body, "", &|| String::new(), &mut typos);
    // No person writes a status, and each release of Kubernetes adds to it.
    typos.retain(|typo| typo.field != "status" && !typo.field.starts_with("status."));
    typos
}

fn is_newer(path: &str) -> bool {
    let mut names = path.rsplit('.').map(|step| step.split('[').next());
    let (field, parent) = (names.next().flatten(), names.next().flatten());
    NEWER_FIELDS.split_whitespace().any(|newer| newer.split_once('.') == parent.zip(field))
}

/// Any operator may define kinds in a group of its own, and such a group has a dot in its name.
fn may_be_custom(group: &str) -> bool {
    group.contains('.') && KINDS.iter().all(|kind| group_of(kind.api_version) != group)
}

fn misspelt_kind(document: &Document) -> Option<Invalid> {
    let (name, group) = (&document.kind, document.group());
    if may_be_custom(group) || OTHER_KINDS.split_whitespace().any(|other| other == name) {
        return None;
    }
    let nearest = KINDS.iter().min_by_key(|kind| distance(kind.name, name))?;
    let is_near = distance(nearest.name, name) <= 2 || nearest.name.starts_with(name);
    let hint = if is_near { format!("; did you mean {}?", nearest.name) } else { String::new() };
    let problem = format!("{} has no {name}, so the object is passed over{hint}", document.api_version);
    let is_in_known_group = KINDS.iter().any(|kind| group_of(kind.api_version) == group);
    (is_near || is_in_known_group).then(|| Invalid::new("kind", problem))
}

fn wrong_api_version(document: &Document, kind: &Kind) -> Option<Invalid> {
    let (group, right_group) = (document.group(), group_of(kind.api_version));
    let is_near = distance(group, right_group) <= 2
        || group.strip_suffix(".k8s.io") == Some(right_group)
        || [group, right_group].iter().all(|each| each.starts_with("karpenter."));
    let outcome = if group == right_group { "" } else { ", so the object is passed over" };
    let problem = format!("a {} is in {}, not in {}{outcome}", kind.name, kind.api_version, document.api_version);
    (is_near || !may_be_custom(group)).then(|| Invalid::new("apiVersion", problem))
}

/// `parent` is the name of the field that holds `value`, and `path` gives its path with a dot at the end.
fn check_choices(value: &Value, parent: &str, path: &dyn Fn() -> String, typos: &mut Vec<Invalid>) {
    for (name, field) in value.as_object().into_iter().flatten() {
        match field {
            Value::Object(amounts) if parent == "resources" && matches!(name.as_str(), "requests" | "limits") => {
                let unknown = amounts.keys().filter(|key| {
                    !key.contains('/') && !key.starts_with("hugepages-") && !RESOURCES.contains(&key.as_str())
                });
                let problem = format!("is no resource; those without a domain are {}", RESOURCES.join(", "));
                typos.extend(unknown.map(|key| Invalid::new(format!("{}{name}.{key}", path()), problem.clone())));
            }
            Value::Object(_) => check_choices(field, name, &|| format!("{}{name}.", path()), typos),
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    check_choices(item, name, &|| format!("{}{name}[{index}].", path()), typos);
                }
            }
            Value::String(text) if !text.is_empty() => {
                if let Some((.., choices)) = CHOICES.iter().find(|choice| (choice.0, choice.1) == (parent, name))
                    && !choices.contains(&text.as_str())
                {
                    let problem = format!("must be one of {}, not {text:?}", choices.join(", "));
                    typos.push(Invalid::new(path() + name, problem));
                }
            }
            _ => {}
        }
    }
}
