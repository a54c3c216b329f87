//! The settings for how catalogues show a server that charges.

use anyhow::{Result, ensure};
use clap::Args;
use tollbox_pay::Url;
use tollbox_server::Profile;

use super::web_url;

/// x402's limits. A catalogue drops what passes them, without a word.
const MAX_TAGS: usize = 5;
const MAX_LABEL_BYTES: usize = 32;
/// The icon's URL travels in each challenge's header.
const MAX_URL_BYTES: usize = 200;

#[derive(Args)]
#[command(next_help_heading = "Catalogues")]
pub struct Listing {
    /// The service's name
    #[arg(long, env = "TOLLBOX_SERVICE_NAME", default_value = "tollbox", value_name = "NAME", value_parser = label)]
    service_name: String,
    /// Up to five words to be found by
    #[arg(long, env = "TOLLBOX_SERVICE_TAG", default_value = "code-execution,sandbox,testing", value_name = "TAG", value_delimiter = ',', value_parser = label)]
    service_tag: Vec<String>,
    /// The service's icon [default: tollbox's own, if callers come over https]
    #[arg(long, env = "TOLLBOX_SERVICE_ICON", value_name = "URL", value_parser = icon)]
    service_icon: Option<Url>,
    /// Where buyers and catalogues can reach you: an email address or a URL
    #[arg(long, env = "TOLLBOX_CONTACT", value_name = "ADDRESS", value_parser = contact)]
    contact: Option<String>,
}

impl Listing {
    pub fn profile(&self) -> Result<Profile> {
        ensure!(self.service_tag.len() <= MAX_TAGS, "--service-tag takes at most {MAX_TAGS} tags");
        let (name, tags) = (self.service_name.clone(), self.service_tag.clone());
        Ok(Profile { name, tags, icon_url: self.service_icon.clone().map(String::from), contact: self.contact.clone() })
    }
}

fn label(text: &str) -> Result<String, String> {
    let text = text.trim();
    let fits = (1..=MAX_LABEL_BYTES).contains(&text.len()) && text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    fits.then(|| text.into()).ok_or(format!("catalogues take 1 to {MAX_LABEL_BYTES} ASCII characters"))
}

fn icon(text: &str) -> Result<Url, String> {
    let url = Some(web_url(text)?).filter(|url| url.as_str().len() <= MAX_URL_BYTES && url.domain().is_some());
    url.ok_or(format!("it takes a URL of at most {MAX_URL_BYTES} characters, with a name and not an IP address"))
}

fn contact(text: &str) -> Result<String, &'static str> {
    let text = text.trim().trim_start_matches("mailto:");
    let is_email = text.contains('@') && !text.contains([' ', '/']);
    if is_email {
        Ok(text.into())
    } else {
        web_url(text).map(String::from).or(Err("it takes an email address or a URL"))
    }
}
