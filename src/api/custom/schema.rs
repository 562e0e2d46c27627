//! The parts of the CRD schemas that attributes cannot express.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::Requirement;
use super::conditions::Condition;
use crate::model::keys;

pub const LABEL_KEY: &str =
    r"^([a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*/)?[A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?$";
const LABEL_VALUE: &str = r"^([A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?)?$";
pub const DURATION: &str = r"^([0-9]+[hms])+$";
pub const DURATION_OR_NEVER: &str = r"^(Never|([0-9]+[hms])+)$";
const REASON: &str = "[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?";

pub struct Time;

impl JsonSchema for Time {
    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "date-time"})
    }
}

/// An `x-kubernetes-validations` list from pairs of a CEL rule and its message.
pub fn rules<const N: usize>(rules: [(&str, &str); N]) -> Value {
    rules.iter().map(|(rule, message)| json!({"rule": rule, "message": message})).collect()
}

/// A CEL expression that is true if the label key in the variable `key` is the user's to set.
fn is_free_key(key: &str, is_for_pool: bool) -> (String, String) {
    let mut exceptions = vec![keys::CAPACITY_TYPE];
    exceptions.extend((!is_for_pool).then_some(keys::NODE_POOL));
    let outside = format!("!{key}.find('[^/]*').endsWith('karpenter.sh')");
    (
        format!("{key} != '{}' && ({outside} || {key} in ['{}'])", keys::HOSTNAME, exceptions.join("', '")),
        format!(
            "{} and the domain karpenter.sh are restricted, except for {}",
            keys::HOSTNAME,
            exceptions.join(" and ")
        ),
    )
}

pub fn pool_labels(_: &mut SchemaGenerator) -> Schema {
    let (rule, message) = is_free_key("key", true);
    json_schema!({
        "type": "object",
        "maxProperties": 100,
        "additionalProperties": {"type": "string", "maxLength": 63, "pattern": LABEL_VALUE},
        "x-kubernetes-map-type": "atomic",
        "x-kubernetes-validations": rules([(&format!("self.all(key, {rule})"), &message)]),
    })
}

fn requirements(generator: &mut SchemaGenerator, is_for_pool: bool) -> Schema {
    let mut item = Requirement::json_schema(generator).to_value();
    let (rule, message) = is_free_key("self", is_for_pool);
    item["properties"]["key"]["x-kubernetes-validations"] = rules([(&rule, &message)]);
    json_schema!({
        "type": "array",
        "maxItems": 100,
        "items": item,
        "x-kubernetes-list-type": "atomic",
        "x-kubernetes-validations": rules([
            ("self.all(r, r.operator != 'In' || (has(r.values) && size(r.values) > 0))", "the operator In needs a value"),
            (
                "self.all(r, !(r.operator in ['Gt', 'Gte', 'Lt', 'Lte']) || (size(r.values) == 1 && int(r.values[0]) > -1))",
                "the operators Gt, Gte, Lt and Lte need exactly one value, an integer from 0 up",
            ),
            (
                "self.all(r, r.operator != 'In' || !has(r.minValues) || r.minValues <= size(r.values))",
                "minValues cannot exceed the number of values",
            ),
        ]),
    })
}

pub fn pool_requirements(generator: &mut SchemaGenerator) -> Schema {
    requirements(generator, true)
}

pub fn claim_requirements(generator: &mut SchemaGenerator) -> Schema {
    requirements(generator, false)
}

fn conditions(generator: &mut SchemaGenerator, needs_reason: bool) -> Schema {
    let mut item = Condition::json_schema(generator).to_value();
    for field in ["reason", "message"] {
        if let Some(property) = item["properties"][field].as_object_mut() {
            property.remove("default");
        }
        if let Some(required) = item["required"].as_array_mut().filter(|_| needs_reason) {
            required.push(field.into());
        }
    }
    item["properties"]["reason"]["pattern"] = format!("^({REASON}){}$", if needs_reason { "" } else { "?" }).into();
    json_schema!({"type": "array", "items": item})
}

fn keyed_by_type(mut list: Schema) -> Schema {
    list.insert("x-kubernetes-list-type".into(), "map".into());
    list.insert("x-kubernetes-list-map-keys".into(), json!(["type"]));
    list
}

pub fn pool_conditions(generator: &mut SchemaGenerator) -> Schema {
    keyed_by_type(conditions(generator, true))
}

pub fn claim_conditions(generator: &mut SchemaGenerator) -> Schema {
    keyed_by_type(conditions(generator, false))
}

pub fn class_conditions(generator: &mut SchemaGenerator) -> Schema {
    conditions(generator, true)
}
