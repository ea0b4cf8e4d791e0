//! Making a form ask the archive for the answer that the crawler got.

use htmlize::unescape_attribute;
use lol_html::HandlerResult;
use lol_html::html_content::{ContentType, Element};
use maud::html;
use warcstore_content::markup::Role;
use warcstore_format::post::METHOD_PARAMETER;

use super::addresses::Addresses;

pub(super) fn value_of(element: &Element<'_, '_>, name: &str) -> Option<String> {
    element.get_attribute(name).map(|raw| unescape_attribute(raw).into_owned())
}

fn is_post(element: &Element<'_, '_>, attribute: &str) -> bool {
    value_of(element, attribute).is_some_and(|method| method.trim().eq_ignore_ascii_case("post"))
}

/// The server takes no POST, so every form becomes a GET. One that was a POST says so in a parameter.
pub(super) fn rewrite_form(
    form: &mut Element<'_, '_>,
    action: Option<&str>,
    addresses: &Addresses,
) -> HandlerResult {
    let action =
        action.filter(|action| !action.trim().is_empty()).and_then(|action| addresses.resolve(action));
    let Some(action) = action.filter(|url| url.has_host()).or(addresses.own.clone()) else { return Ok(()) };
    if is_post(form, "method") {
        // A GET replaces the query of its action, where a POST keeps it.
        let fields = html! {
            @for (name, value) in action.query_pairs() { input type="hidden" name=(name) value=(value); }
            input type="hidden" name=(METHOD_PARAMETER.trim_end_matches('=')) value="POST";
        };
        form.prepend(&fields.into_string(), ContentType::Html);
    }
    if !form.has_attribute("accept-charset") {
        form.set_attribute("accept-charset", addresses.encoding.name())?;
    }
    form.set_attribute("action", &addresses.rewritten(action.as_str(), Role::Link).replace('&', "&amp;"))?;
    form.set_attribute("method", "get")?;
    Ok(form.set_attribute("target", "_top")?)
}

/// Keeps a control from sending a POST, and a password out of addresses and logs.
pub(super) fn rewrite_control(control: &mut Element<'_, '_>) -> HandlerResult {
    if is_post(control, "formmethod") && !control.has_attribute("name") {
        control.set_attribute("name", METHOD_PARAMETER.trim_end_matches('='))?;
        control.set_attribute("value", "POST")?;
    }
    control.remove_attribute("formmethod");
    control.remove_attribute("formtarget");
    if value_of(control, "type").is_some_and(|kind| kind.trim().eq_ignore_ascii_case("password")) {
        control.remove_attribute("name");
    }
    Ok(())
}
