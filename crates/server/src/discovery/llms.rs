//! `/llms.txt`: the API on one page, for a model to read.

use tollbox_engine::Engine;

use super::operations::{ABOUT, Cost, GUIDANCE, operations, terms};
use crate::billing::{Billing, Surcharge};
use crate::native::{problems, sessions};
use crate::schema::{Description, Endpoint};

pub(super) fn llms_txt(base_url: &str, engine: &Engine, billing: Option<&Billing>) -> String {
    let languages: Vec<_> = engine.languages().into_iter().map(|language| language.name).collect();
    let routes: String = operations(billing).iter().map(|(route, cost)| section(base_url, route, *cost)).collect();
    let sessions: String = sessions::endpoints().iter().map(line).collect();
    let problems: String = problems::endpoints().iter().map(line).collect();
    format!(
        "# tollbox\n\n> {ABOUT}\n\n{GUIDANCE}\n\nLanguages: {}.\n\n## Paying\n\n{}\n{routes}\n## Within a session\n\n{sessions}\n\
         ## Stored problems\n\n{problems}\n## More\n\n\
         - [OpenAPI]({base_url}/openapi.json): the type of every field\n\
         - [Languages]({base_url}/api/languages): versions, and an example of each\n\
         - [MCP]({base_url}/mcp): execute, verify, test and sessions as tools, over streamable HTTP\n\
         - Clients of Piston v2 (`/api/v2`), Judge0 CE (`/submissions`), SandboxFusion (`/run_code`) and E2B work here too\n",
        languages.join(", "),
        paying(billing),
    )
}

fn line(Endpoint { method, path, summary, request, .. }: &Endpoint) -> String {
    let example = request.as_ref().map(|request| format!(" with `{}`", request.example)).unwrap_or_default();
    format!("- `{} {path}`{example}: {summary}\n", method.to_uppercase())
}

fn paying(billing: Option<&Billing>) -> String {
    match (billing, terms(billing)) {
        (None, _) => "Calls are free.".into(),
        (Some(_), None) => "Calls need an API key from the operator, sent as `Authorization: Bearer KEY`.".into(),
        (Some(_), Some(terms)) => format!(
            "Pay for each call over x402 (v1 or v2, scheme `exact`) in USDC on {} ({}), to {}. No account is needed. \
             Or buy credit once, and send the key as `Authorization: Bearer KEY`.\n\n\
             After a 503 or a lost connection, send exactly the same request again, with the same payment if you \
             can: you get its result, and pay once. An `Idempotency-Key` header does the same on demand.",
            terms.network,
            terms.network.caip2(),
            terms.pay_to,
        ),
    }
}

fn section(base_url: &str, Description { path, summary, request, answer, .. }: &Description, cost: Cost) -> String {
    let price = match cost {
        Cost::Fixed(price) => format!(" (${price})"),
        Cost::From(price, Surcharge { included_cases, per_case, per_allowance }) => format!(
            " (${price}; ${per_case} for each case past {included_cases}, and ${per_allowance} for each further multiple \
             of a run's default time and memory)"
        ),
        Cost::Time(price) => format!(" (${price} a minute for each GiB)"),
        Cost::Free | Cost::Sum(..) | Cost::Chosen => String::new(),
    };
    let is_required =
        |name: &str| request.schema["required"].as_array().is_some_and(|names| names.contains(&name.into()));
    let fields = request.schema["properties"].as_object().into_iter().flatten().map(|(name, field)| {
        let about =
            field["description"].as_str().map(|text| format!(": {}", text.replace('\n', " "))).unwrap_or_default();
        format!("- `{name}`{}{about}\n", if is_required(name) { " (required)" } else { "" })
    });
    format!(
        "\n## POST {base_url}{path}{price}\n\n{summary}\n\n{}\nRequest: `{}`\n\nAnswer: `{}`\n",
        fields.collect::<String>(),
        request.example,
        answer.example,
    )
}
