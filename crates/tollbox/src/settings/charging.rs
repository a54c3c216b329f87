//! The settings that make a server charge.

use std::env;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use clap::Args;
use clap::builder::BoolishValueParser;
use tollbox_pay::x402::{FacilitatorKey, Terms};
use tollbox_pay::{Network, PaymentService, Url, X402Config};
use tollbox_server::{Billing, Price};

use super::listing::Listing;
use super::{Database, Storage, span, web_url};

#[derive(Args)]
#[command(next_help_heading = "Charging")]
pub struct Charging {
    /// Charge for calls over x402, in USDC paid to this wallet
    // Text, so that a private key pasted by mistake is not echoed in the parser's error.
    #[arg(long, env = "TOLLBOX_PAY_TO", value_name = "ADDRESS")]
    pay_to: Option<String>,
    /// base, or base-sepolia for test money
    #[arg(long, env = "TOLLBOX_NETWORK", default_value = "base")]
    network: Network,
    /// A route's price, such as verify=0.05; repeat for more [default: execute=0.10 multi=0.15 verify=0.03 test=0.15 check=0.01 project=0.15, and session=0.01 for a minute of each GiB; case and limits, the surcharges, are 0]
    #[arg(long, env = "TOLLBOX_PRICE", value_name = "ROUTE=DOLLARS", value_delimiter = ',')]
    price: Vec<Price>,
    /// The cases that a call's price covers, when `case` has a price
    #[arg(long, env = "TOLLBOX_INCLUDED_CASES", default_value_t = 20)]
    included_cases: u32,
    /// The x402 facilitator [default: the one that you have a key for, else PayAI's on base and x402.org's on base-sepolia]
    #[arg(long, env = "TOLLBOX_FACILITATOR", value_name = "URL", value_parser = web_url)]
    facilitator: Option<Url>,
    /// How long to wait for a settlement before following it up
    #[arg(long, env = "TOLLBOX_FACILITATOR_TIMEOUT", default_value = "60s", value_name = "TIME", value_parser = span)]
    facilitator_timeout: Duration,
    /// A node of the network, to learn the fate of a settlement whose answer was lost
    #[arg(long, env = "TOLLBOX_RPC_URL", hide_env_values = true, value_name = "URL", value_parser = web_url)]
    rpc_url: Option<Url>,
    /// For Coinbase's facilitator [default: $CDP_API_KEY_ID]
    #[arg(long, env = "TOLLBOX_CDP_API_KEY_ID", value_name = "ID")]
    cdp_api_key_id: Option<String>,
    /// For Coinbase's facilitator; a variable keeps it out of the process list [default: $CDP_API_KEY_SECRET]
    #[arg(
        long,
        env = "TOLLBOX_CDP_API_KEY_SECRET",
        hide_env_values = true,
        allow_hyphen_values = true,
        value_name = "SECRET"
    )]
    cdp_api_key_secret: Option<String>,
    /// For PayAI's facilitator, past its free allowance [default: $PAYAI_API_KEY_ID]
    #[arg(long, env = "TOLLBOX_PAYAI_API_KEY_ID", value_name = "ID")]
    payai_api_key_id: Option<String>,
    /// For PayAI's facilitator; a variable keeps it out of the process list [default: $PAYAI_API_KEY_SECRET]
    #[arg(long, env = "TOLLBOX_PAYAI_API_KEY_SECRET", hide_env_values = true, value_name = "SECRET")]
    payai_api_key_secret: Option<String>,
    /// How long a buyer can fetch a paid result again
    #[arg(long, env = "TOLLBOX_KEEP_RESULTS", default_value = "24h", value_name = "TIME", value_parser = span)]
    keep_results: Duration,
    /// Without --pay-to: serve only callers who have a key from `tollbox keys create`
    #[arg(long, env = "TOLLBOX_REQUIRE_KEY", value_parser = BoolishValueParser::new())]
    require_key: bool,
    #[command(flatten)]
    pub database: Database,
    #[command(flatten)]
    listing: Listing,
}

impl Charging {
    /// Whether a caller needs a payment or a key.
    pub fn is_on(&self) -> bool {
        self.pay_to.is_some() || self.require_key
    }

    /// Checks the settings, the facilitator and the node. `None` if calls are free.
    pub async fn open_billing(&self, storage: &Storage) -> Result<Option<Billing>> {
        let x402_config = self.x402_config()?;
        if !self.is_on() {
            ensure!(self.price.is_empty(), "--price needs --pay-to or --require-key; without either, calls are free");
            return Ok(None);
        }
        let (profile, ledger) = (self.listing.profile()?, self.database.ledger(storage).await?);
        let payments = PaymentService::open(ledger, x402_config, self.keep_results).await?;
        Ok(Some(Billing::new(payments, &self.price, self.included_cases, profile)))
    }

    fn x402_config(&self) -> Result<Option<X402Config>> {
        let Some(pay_to) = &self.pay_to else {
            ensure!(self.facilitator.is_none(), "--facilitator needs --pay-to, the wallet that is to be paid");
            return Ok(None);
        };
        ensure!(
            !self.require_key,
            "--require-key is for a server that takes no payments; with --pay-to, keys work anyway"
        );
        let pay_to = tollbox_pay::parse_address(pay_to).map_err(|error| anyhow!("--pay-to: {error}"))?;
        Ok(Some(X402Config {
            terms: Terms { network: self.network, pay_to },
            facilitator: self.facilitator.clone(),
            facilitator_key: self.facilitator_key()?,
            facilitator_timeout: self.facilitator_timeout,
            rpc_url: self.rpc_url.clone(),
        }))
    }

    /// With keys for both providers, Coinbase's is used unless `--facilitator` names PayAI.
    fn facilitator_key(&self) -> Result<Option<FacilitatorKey>> {
        let domain = self.facilitator.as_ref().and_then(Url::domain);
        let names_payai = domain.is_some_and(|domain| domain.ends_with(".payai.network"));
        if !names_payai && let Some((id, secret)) = key_pair("CDP", &self.cdp_api_key_id, &self.cdp_api_key_secret)? {
            return Ok(Some(FacilitatorKey::coinbase(&id, &secret)?));
        }
        let payai = key_pair("PAYAI", &self.payai_api_key_id, &self.payai_api_key_secret)?;
        Ok(payai.map(|(id, secret)| FacilitatorKey::payai(&id, &secret)).transpose()?)
    }
}

/// A key's id and secret, from our settings or else from the provider's usual variables.
fn key_pair(prefix: &str, id: &Option<String>, secret: &Option<String>) -> Result<Option<(String, String)>> {
    let [id_variable, secret_variable] = ["ID", "SECRET"].map(|part| format!("{prefix}_API_KEY_{part}"));
    let read =
        |setting: &Option<String>, name: &str| setting.clone().or(env::var(name).ok()).filter(|text| !text.is_empty());
    match (read(id, &id_variable), read(secret, &secret_variable)) {
        (Some(id), Some(secret)) => Ok(Some((id, secret))),
        (None, None) => Ok(None),
        _ => bail!("a facilitator's key needs both {id_variable} and {secret_variable}, and only one is set"),
    }
}
