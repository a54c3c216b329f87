use serde_json::{Value, json};
use tollbox_pay::x402::Service;

/// Where the server has its own icon.
pub(crate) const ICON_PATH: &str = "/favicon.svg";

/// How catalogues show the server.
pub struct Profile {
    pub name: String,
    pub tags: Vec<String>,
    pub icon_url: Option<String>,
    /// An email address or a URL.
    pub contact: Option<String>,
}

impl Profile {
    pub(super) fn service(&self, base_url: &str) -> Service {
        // Catalogues take an icon only from a public site.
        let own_icon = || base_url.starts_with("https://").then(|| format!("{base_url}{ICON_PATH}"));
        Service {
            service_name: self.name.clone(),
            tags: self.tags.clone(),
            icon_url: self.icon_url.clone().or_else(own_icon),
        }
    }

    /// As OpenAPI's `info.contact`.
    pub(crate) fn contact(&self) -> Option<Value> {
        self.contact.as_ref().map(|contact| json!({ if contact.contains("://") { "url" } else { "email" }: contact }))
    }
}
