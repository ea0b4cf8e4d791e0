//! Making a form ask the archive for the answer that the crawler got.
//!
//! The archive takes no POST, so every form becomes a GET. A browser replaces the query of a GET's action with the form's fields. So
//! the action of a POST is encoded whole, with its own query and a parameter that names the method.

use std::collections::HashMap;

use htmlize::unescape_attribute;
use lol_html::HandlerResult;
use lol_html::html_content::Element;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;
use warcstore_content::markup::Role;
use warcstore_format::post::METHOD_PARAMETER;

use super::addresses::Addresses;

/// No more forms of a page are remembered by their ids.
const MAX_NAMED_FORMS: usize = 256;

pub(super) fn value_of(element: &Element<'_, '_>, name: &str) -> Option<String> {
    element.get_attribute(name).map(|raw| unescape_attribute(raw).into_owned())
}

/// Where a form or a button sends its fields, and how.
#[derive(Clone)]
struct Submission {
    action: Option<Url>,
    is_post: bool,
}

impl Submission {
    /// `action` and `method` are as the page has them. What is not given stays as it is.
    fn changed_to(mut self, action: Option<&str>, method: Option<&str>, addresses: &Addresses) -> Submission {
        if let Some(action) = action {
            let named = if action.trim().is_empty() { None } else { addresses.resolve(action) };
            self.action = named.filter(Url::has_host).or(addresses.own.clone());
        }
        if let Some(method) = method {
            self.is_post = method.trim().eq_ignore_ascii_case("post");
        }
        self
    }

    /// The value for an `action`.
    fn path(&self, addresses: &Addresses) -> Option<String> {
        let mut url = self.action.clone()?;
        if !self.is_post {
            return Some(addresses.rewritten(url.as_str(), Role::Link).replace('&', "&amp;"));
        }
        url.set_fragment(None);
        let separator = if url.query().is_some() { '&' } else { '?' };
        let whole = format!("{url}{separator}{METHOD_PARAMETER}POST");
        let root = addresses.place.sandbox()?.root_of_posts?;
        Some(format!("{root}{}", utf8_percent_encode(&whole, NON_ALPHANUMERIC)))
    }
}

/// The forms that a page has had so far.
#[derive(Default)]
pub(super) struct Forms {
    last: Option<Submission>,
    by_id: HashMap<String, Submission>,
}

fn plain_form(addresses: &Addresses) -> Submission {
    Submission { action: addresses.own.clone(), is_post: false }
}

impl Forms {
    /// `action` is the one that the page has.
    pub fn rewrite_form(
        &mut self,
        form: &mut Element<'_, '_>,
        action: Option<&str>,
        addresses: &Addresses,
    ) -> HandlerResult {
        let submission =
            plain_form(addresses).changed_to(action, value_of(form, "method").as_deref(), addresses);
        let Some(path) = submission.path(addresses) else { return Ok(()) };
        if let Some(id) = value_of(form, "id").filter(|_| self.by_id.len() < MAX_NAMED_FORMS) {
            self.by_id.entry(id).or_insert(submission.clone());
        }
        self.last = Some(submission);
        if !form.has_attribute("accept-charset") {
            form.set_attribute("accept-charset", addresses.encoding.name())?;
        }
        form.set_attribute("action", &path)?;
        form.set_attribute("method", "get")?;
        Ok(form.set_attribute("target", "_top")?)
    }

    /// Keeps a control from sending a POST, and a password out of addresses and logs. `action` is its `formaction` in the page.
    pub fn rewrite_control(
        &self,
        control: &mut Element<'_, '_>,
        action: Option<&str>,
        addresses: &Addresses,
    ) -> HandlerResult {
        let method = value_of(control, "formmethod");
        if action.is_some() || method.is_some() {
            let form = value_of(control, "form").map_or(self.last.as_ref(), |id| self.by_id.get(&id));
            let form = form.cloned().unwrap_or_else(|| plain_form(addresses));
            if let Some(path) = form.changed_to(action, method.as_deref(), addresses).path(addresses) {
                control.set_attribute("formaction", &path)?;
            }
        }
        control.remove_attribute("formmethod");
        control.remove_attribute("formtarget");
        if value_of(control, "type").is_some_and(|kind| kind.trim().eq_ignore_ascii_case("password")) {
            control.remove_attribute("name");
        }
        Ok(())
    }
}
