//! Label selectors and node selectors.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::api::custom::Operator;
use crate::api::label_syntax;
use crate::model::{self, Name, NodeTerm, Requirements, ValueSet};

#[derive(Clone, Debug, Deserialize)]
pub struct Expression {
    pub key: Name,
    pub operator: Operator,
    #[serde(default)]
    pub values: Vec<Name>,
}

impl Expression {
    fn to_model(&self) -> (Name, ValueSet) {
        // The scheduler cannot parse a term with a value that is no label value, such as -1, and so never matches it.
        let is_valid = self.values.iter().all(|value| label_syntax::is_value(value));
        (self.key.clone(), if is_valid { self.operator.admitting(&self.values) } else { ValueSet::nothing() })
    }
}

pub fn exactly(labels: &BTreeMap<Name, Name>) -> Requirements {
    labels.iter().map(|(key, value)| (key.clone(), ValueSet::one_of([value.clone()]))).collect()
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LabelSelector {
    match_labels: BTreeMap<Name, Name>,
    pub match_expressions: Vec<Expression>,
}

impl LabelSelector {
    pub fn to_model(&self) -> Requirements {
        exactly(&self.match_labels).and(&self.match_expressions.iter().map(Expression::to_model).collect())
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeSelectorTerm {
    match_expressions: Vec<Expression>,
    match_fields: Vec<Expression>,
}

impl NodeSelectorTerm {
    /// An empty term matches no node.
    pub fn to_model(&self) -> Option<NodeTerm> {
        let names = self.match_fields.iter().map(|field| field.operator.admitting(&field.values));
        (!self.match_expressions.is_empty() || !self.match_fields.is_empty()).then(|| NodeTerm {
            labels: self.match_expressions.iter().map(Expression::to_model).collect(),
            name: names.fold(ValueSet::anything(), |all, names| all.intersection(&names)),
        })
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeSelector {
    node_selector_terms: Option<Vec<NodeSelectorTerm>>,
}

impl NodeSelector {
    pub fn to_model(&self) -> model::NodeSelector {
        model::NodeSelector(self.node_selector_terms.iter().flatten().filter_map(NodeSelectorTerm::to_model).collect())
    }
}
