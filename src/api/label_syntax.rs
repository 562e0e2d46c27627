//! What Kubernetes accepts as a label's key and value.

fn is_word(text: &str, most: usize, inner: fn(u8) -> bool, outer: fn(&u8) -> bool) -> bool {
    let bytes = text.as_bytes();
    bytes.len() <= most
        && bytes.first().is_some_and(outer)
        && bytes.last().is_some_and(outer)
        && bytes.iter().all(|byte| outer(byte) || inner(*byte))
}

pub fn is_value(text: &str) -> bool {
    text.is_empty() || is_word(text, 63, |byte| b"-_.".contains(&byte), u8::is_ascii_alphanumeric)
}

pub fn is_key(text: &str) -> bool {
    let is_dns_label =
        |part| is_word(part, 253, |byte| byte == b'-', |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
    let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    !name.is_empty()
        && is_value(name)
        && prefix.is_none_or(|prefix| prefix.len() <= 253 && prefix.split('.').all(is_dns_label))
}

/// Whether the key's prefix is `domain` or one of its subdomains.
pub fn is_in_domain(key: &str, domain: &str) -> bool {
    let subdomain = key.split_once('/').and_then(|(prefix, _)| prefix.strip_suffix(domain));
    subdomain.is_some_and(|subdomain| subdomain.is_empty() || subdomain.ends_with('.'))
}
