//! Random pod specs. Each uses only a few rules, so that every rule often has the last word.

use super::dice::Dice;
use crate::harness::*;

pub const APPS: [&str; 4] = ["a", "b", "c", "d"];
pub const NAMESPACES: [&str; 3] = ["default", "blue", "limited"];
pub const CLAIMS: usize = 10;
const TOPOLOGY_KEYS: [&str; 5] = [HOSTNAME, HOSTNAME, ZONE, ZONE, "rack"];

pub struct Pods<'d> {
    pub dice: &'d Dice,
    /// Whether terms may select the daemons, which live in a namespace without labels.
    pub may_select_daemons: bool,
}

impl Pods<'_> {
    pub fn pod(&self, name: &str) -> Value {
        let dice = self.dice;
        let namespace = if dice.chance(0.6) { "default" } else { dice.pick(&NAMESPACES) };
        let labels = json!({"app": dice.pick(&APPS), "version": dice.maybe(0.7, || dice.pick(&["1", "2"]))});
        let mut spec = json!({
            "nodeSelector": dice.maybe(0.1, || dice.pick(&[json!({ZONE: dice.pick(&ZONES)}), json!({"disk": "ssd"})])),
            "tolerations": dice.maybe(0.4, || dice.few(|| self.toleration())),
            "runtimeClassName": dice.maybe(0.08, || dice.pick(&["heavy", "sandboxed"])),
            "topologySpreadConstraints": dice.maybe(0.25, || self.spreads(text(&labels["app"]))),
            "affinity": {
                "nodeAffinity": dice.maybe(0.2, || self.node_affinity()),
                "podAffinity": dice.maybe(0.15, || self.pod_terms()),
                "podAntiAffinity": dice.maybe(0.15, || self.pod_terms()),
            },
            "volumes": dice.maybe(if namespace == "default" { 0.35 } else { 0.0 }, || self.volumes()),
        });
        spec = spec.with(self.containers(namespace));
        if dice.chance(0.2) {
            let port = dice.pick(&[80, 443]);
            spec["containers"][0]["ports"] = if dice.chance(0.2) {
                spec["hostNetwork"] = true.into();
                json!([{"containerPort": port}])
            } else {
                json!([self.host_port(port)])
            };
        }
        object("Pod", &format!("{namespace}/{name}")).with(json!({"metadata": {"labels": labels}, "spec": spec}))
    }

    fn host_port(&self, port: u16) -> Value {
        let dice = self.dice;
        json!({
            "containerPort": port, "hostPort": port,
            "protocol": dice.maybe(0.3, || dice.pick(&["TCP", "UDP"])),
            "hostIP": dice.maybe(0.4, || dice.pick(&["0.0.0.0", "127.0.0.2", "127.0.0.3"])),
        })
    }

    fn containers(&self, namespace: &str) -> Value {
        let dice = self.dice;
        let container = |name: String| {
            let scarce = json!({
                GPU: dice.maybe(0.04, || dice.pick(&["1", "2"])),
                "hugepages-2Mi": dice.maybe(0.03, || dice.pick(&["64Mi", "256Mi"])),
            });
            let is_plain = scarce["hugepages-2Mi"].is_null();
            let amounts = json!({
                "cpu": dice.maybe(if is_plain { 0.8 } else { 1.0 }, || dice.pick(&["0", "100m", "250m", "0.5", "500m", "1", "1500m"])),
                "memory": dice.maybe(0.6, || dice.pick(&["128Mi", "0.5Gi", "1Gi", "1G", "2Gi"])),
                "ephemeral-storage": dice.maybe(0.08, || dice.pick(&["1Gi", "6Gi"])),
            });
            let resources = match dice.chance(0.25) {
                true => json!({"limits": amounts.with(scarce)}),
                false => json!({"requests": amounts, "limits": scarce}),
            };
            json!({"name": name, "image": "pause", "resources": resources})
        };
        let init = |index: usize| {
            let ports = dice.maybe(0.1, || json!([self.host_port(443)]));
            container(format!("init-{index}"))
                .with(json!({"restartPolicy": dice.maybe(0.5, || "Always"), "ports": ports}))
        };
        if namespace != "limited" && dice.chance(0.06) {
            let side = dice.pick(&["requests", "limits"]);
            let own = json!({"cpu": dice.maybe(0.5, || "100m")});
            let resources = json!({side: {"cpu": dice.pick(&["1", "3"]), "memory": dice.maybe(0.5, || "2Gi")}});
            return json!({"containers": [{"name": "main", "image": "pause", "resources": {"requests": own}}], "resources": resources});
        }
        json!({
            "containers": (0..1 + usize::from(dice.chance(0.2))).map(|index| container(format!("main-{index}"))).collect::<Value>(),
            "initContainers": dice.maybe(0.2, || (0..dice.between(1, 3)).map(init).collect::<Value>()),
        })
    }

    fn toleration(&self) -> Value {
        let dice = self.dice;
        let effect = dice.maybe(0.5, || dice.pick(&["NoSchedule", "NoExecute", "PreferNoSchedule"]));
        match dice.between(0, 4) {
            0 => json!({"operator": "Exists", "effect": effect}),
            1 => json!({"key": "node.kubernetes.io/unschedulable", "operator": "Exists", "effect": effect}),
            2 => json!({"key": dice.pick(&["reserved", "spot"]), "operator": "Exists", "effect": effect}),
            _ => {
                json!({"key": dice.pick(&["reserved", "spot"]), "value": dice.maybe(0.7, || dice.pick(&["x", "y"])), "effect": effect})
            }
        }
    }

    fn node_affinity(&self) -> Value {
        let dice = self.dice;
        let expression = || match dice.between(0, 4) {
            0 | 1 => json!({"key": ZONE, "operator": dice.pick(&["In", "NotIn"]), "values": dice.some(&ZONES)}),
            2 => json!({"key": dice.pick(&["disk", "rack"]), "operator": dice.pick(&["Exists", "DoesNotExist"])}),
            3 => {
                json!({"key": dice.pick(&["rack", "rack", "disk"]), "operator": dice.pick(&["Gt", "Lt"]), "values": [dice.pick(&["1", "2", "3"])]})
            }
            _ => json!({"key": "disk", "operator": dice.pick(&["In", "NotIn"]), "values": dice.some(&["ssd", "hdd"])}),
        };
        let field = || json!([{"key": "metadata.name", "operator": dice.pick(&["In", "NotIn"]), "values": [format!("node-{}", dice.between(0, 5))]}]);
        let term = || json!({"matchExpressions": dice.maybe(0.85, || dice.few(expression)), "matchFields": dice.maybe(0.2, field)});
        match dice.chance(0.8) {
            true => json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": dice.few(term)}}),
            false => json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 10, "preference": term()}]}),
        }
    }

    fn selector(&self) -> Value {
        let dice = self.dice;
        match dice.between(0, 19) {
            0 => Value::Null,
            1 => json!({}),
            2 => json!({"matchExpressions": [{"key": "app", "operator": "NotIn", "values": dice.some(&APPS)}]}),
            3 => json!({"matchExpressions": [{"key": "app", "operator": dice.pick(&["Exists", "DoesNotExist"])}]}),
            4..8 => json!({"matchExpressions": [one_of("app", &dice.some(&APPS))]}),
            _ => selecting(dice.pick(&APPS)),
        }
    }

    fn pod_terms(&self) -> Value {
        let dice = self.dice;
        let namespaces = || match self.may_select_daemons && dice.chance(0.5) {
            true => json!({}),
            false => json!({"matchLabels": {"team": dice.pick(&["blue", "nobody"])}}),
        };
        let term = || {
            let selector = self.selector();
            let label_keys = dice.maybe(if selector.is_null() { 0.0 } else { 0.25 }, || json!(["version"]));
            json!({
                "labelSelector": selector, "topologyKey": dice.pick(&TOPOLOGY_KEYS),
                dice.pick(&["matchLabelKeys", "mismatchLabelKeys"]): label_keys,
                "namespaces": dice.maybe(0.2, || dice.some(&NAMESPACES)), "namespaceSelector": dice.maybe(0.25, namespaces),
            })
        };
        match dice.chance(0.8) {
            true => json!({"requiredDuringSchedulingIgnoredDuringExecution": dice.few(term)}),
            false => {
                json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 10, "podAffinityTerm": term()}]})
            }
        }
    }

    fn spreads(&self, app: &str) -> Value {
        let dice = self.dice;
        let constraint = |key: &str| {
            let is_hard = dice.chance(0.85);
            let selector = if dice.chance(0.6) { selecting(app) } else { self.selector() };
            json!({
                "matchLabelKeys": dice.maybe(if selector.is_null() { 0.0 } else { 0.2 }, || json!(["version"])),
                "labelSelector": selector, "topologyKey": key, "maxSkew": dice.pick(&[1, 1, 2]),
                "whenUnsatisfiable": if is_hard { "DoNotSchedule" } else { "ScheduleAnyway" },
                "minDomains": dice.maybe(if is_hard { 0.2 } else { 0.0 }, || dice.between(2, 5)),
                "nodeAffinityPolicy": dice.maybe(0.4, || dice.pick(&["Honor", "Ignore"])),
                "nodeTaintsPolicy": dice.maybe(0.4, || dice.pick(&["Honor", "Ignore"])),
            })
        };
        dice.some(&[HOSTNAME, ZONE, "rack"]).into_iter().map(constraint).collect()
    }

    fn volumes(&self) -> Value {
        let dice = self.dice;
        let volume = |index: usize| {
            let source = match dice.between(0, 9) {
                0 | 1 => {
                    json!({"ephemeral": {"volumeClaimTemplate": {"spec": claim_spec(dice.pick(&["anywhere", "zonal", "in-tree"]))}}})
                }
                // Two pods that name one disk inline cannot share a node, so each disk is used once.
                2 => json!({"awsElasticBlockStore": {"volumeID": format!("vol-{}", dice.between(1000, usize::MAX))}}),
                _ => json!({"persistentVolumeClaim": {"claimName": format!("claim-{}", dice.between(0, CLAIMS))}}),
            };
            source.with(json!({"name": format!("volume-{index}")}))
        };
        (0..dice.pick(&[1, 1, 2, 3])).map(volume).collect()
    }
}
