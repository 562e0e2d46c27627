//! Kubernetes' CEL functions for quantities and versions.

use std::cmp::Ordering;
use std::sync::Arc;

use cel::extractors::This;
use cel::objects::Opaque;
use cel::{Context, DeclarationError, ExecutionError, Value};

use crate::model::Quantity;

type Answer<T> = Result<T, ExecutionError>;

#[derive(Debug, PartialEq, Eq)]
struct Version(semver::Version);

impl Opaque for Version {
    fn runtime_type_name(&self) -> &str {
        "kubernetes.Semver"
    }
}

impl Opaque for Quantity {
    fn runtime_type_name(&self) -> &str {
        "kubernetes.Quantity"
    }
}

pub fn quantity(amount: Quantity) -> Value {
    Value::Opaque(Arc::new(amount))
}

/// Build metadata has no say in any comparison.
pub fn version(text: &str) -> Answer<Value> {
    let parsed = semver::Version::parse(text).map_err(|error| ExecutionError::function_error("semver", error))?;
    Ok(Value::Opaque(Arc::new(Version(semver::Version { build: semver::BuildMetadata::EMPTY, ..parsed }))))
}

fn inside<T: 'static>(value: &Value) -> Answer<&T> {
    let inner = if let Value::Opaque(opaque) = value { opaque.downcast_ref() } else { None };
    inner.ok_or_else(|| ExecutionError::unsupported_target_type(value.clone()))
}

fn compare(a: &Value, b: &Value) -> Answer<Ordering> {
    match inside::<Quantity>(a) {
        Ok(amount) => Ok(amount.cmp(inside(b)?)),
        Err(_) => Ok(inside::<Version>(a)?.0.cmp(&inside::<Version>(b)?.0)),
    }
}

fn operand(value: &Value) -> Answer<Quantity> {
    if let Value::Int(whole) = value { Ok(Quantity::from_whole(*whole)) } else { inside(value).copied() }
}

fn integer(value: &Value) -> Answer<Option<i64>> {
    let amount = *inside::<Quantity>(value)?;
    Ok(if amount == amount.rounded_up() { i64::try_from(amount.whole()).ok() } else { None })
}

pub fn add(context: &mut Context<'static, 'static>) -> Result<(), DeclarationError> {
    type Text = Arc<String>;
    context.add_function("quantity", |text: Text| {
        text.parse().map(quantity).map_err(|error| ExecutionError::function_error("quantity", error))
    })?;
    context.add_function("isQuantity", |text: Text| text.parse::<Quantity>().is_ok())?;
    context.add_function("semver", |text: Text| version(&text))?;
    context.add_function("isSemver", |text: Text| version(&text).is_ok())?;

    type Operation = fn(&Value, &Value) -> Answer<Value>;
    let binary: [(&str, Operation); 5] = [
        ("compareTo", |a, b| Ok(Value::Int(compare(a, b)? as i64))),
        ("isGreaterThan", |a, b| Ok(Value::Bool(compare(a, b)?.is_gt()))),
        ("isLessThan", |a, b| Ok(Value::Bool(compare(a, b)?.is_lt()))),
        ("add", |a, b| Ok(quantity(*inside::<Quantity>(a)? + operand(b)?))),
        ("sub", |a, b| Ok(quantity(*inside::<Quantity>(a)? - operand(b)?))),
    ];
    for (name, operation) in binary {
        context.add_function(name, move |This(this): This<Value>, other: Value| operation(&this, &other))?;
    }
    type Property = fn(&Value) -> Answer<Value>;
    let unary: [(&str, Property); 7] = [
        ("sign", |a| Ok(Value::Int(inside::<Quantity>(a)?.cmp(&Quantity::ZERO) as i64))),
        ("isInteger", |a| Ok(Value::Bool(integer(a)?.is_some()))),
        ("asInteger", |a| {
            integer(a)?.map(Value::Int).ok_or_else(|| ExecutionError::function_error("asInteger", "it is no integer"))
        }),
        ("asApproximateFloat", |a| Ok(Value::Float(inside::<Quantity>(a)?.as_f64()))),
        ("major", |a| Ok(Value::Int(inside::<Version>(a)?.0.major as i64))),
        ("minor", |a| Ok(Value::Int(inside::<Version>(a)?.0.minor as i64))),
        ("patch", |a| Ok(Value::Int(inside::<Version>(a)?.0.patch as i64))),
    ];
    unary
        .into_iter()
        .try_for_each(|(name, property)| context.add_function(name, move |This(this): This<Value>| property(&this)))
}
