//! Agent cards. One document holds the fields of 1.0 and of 0.3, and each kind of client ignores the other's.

use actix_web::{HttpRequest, HttpResponse};
use serde_json::{Map, Value, json};

use crate::api::agents::links;
use crate::api::app::App;
use crate::base::error::{OrInternal, Result};
use crate::base::http::caching;
use crate::features::access::Access;
use crate::features::channels::config::ChannelSettings;
use crate::features::{agents, channels, oauth};
use crate::model::agent::skills::Skill;
use crate::model::door::Entry;
use crate::model::ids::ChannelId;
use crate::protocol::hitl;
use crate::protocol::version::Version;
use crate::runtime;
use crate::store::entity::agent;

/// Lists the models that a caller may name. It only informs, so no caller has to ask for it.
const MODELS_EXTENSION: &str = "urn:portico:extension:models:v1";

/// Where a card tells its reader to call, and with what credentials.
pub(crate) struct CardEndpoint {
    base_url: String,
    url: String,
    credentials: &'static str,
    /// The interfaces that it has beside JSON-RPC.
    other_interfaces: Vec<Value>,
    takes_oauth: bool,
}

impl CardEndpoint {
    pub(super) fn of_agent(app: &App, agent: &agent::Model) -> Self {
        let credentials = if agent.exposure.allow_jwt {
            "A Portico API key that is granted to this agent, or a JWT from a trusted issuer."
        } else {
            "A Portico API key that is granted to this agent."
        };
        let url = links::endpoint_url(&app.base_url, &agent.slug);
        let mut other_interfaces = vec![interface(&url, "HTTP+JSON", "1.0")];
        if let Some(address) = &app.grpc_address {
            let mut grpc = interface(address, "GRPC", "1.0");
            grpc["tenant"] = json!(agent.slug);
            other_interfaces.push(grpc);
        }
        Self { base_url: app.base_url.clone(), url, credentials, other_interfaces, takes_oauth: true }
    }

    pub(super) fn of_channel(app: &App, config: &ChannelSettings) -> Self {
        let base_url = config.base_url.as_ref().unwrap_or(&app.base_url).clone();
        Self {
            url: format!("{base_url}/api/a2a"),
            base_url,
            credentials: "A JWT from a trusted issuer.",
            other_interfaces: Vec::new(),
            takes_oauth: false,
        }
    }

    pub(crate) fn at(app: &App, path: &str, credentials: &'static str) -> Self {
        Self {
            base_url: app.base_url.clone(),
            url: format!("{}{path}", app.base_url),
            credentials,
            other_interfaces: Vec::new(),
            takes_oauth: false,
        }
    }

    /// The door that a caller came through.
    pub(crate) async fn of_caller(app: &App, access: &Access) -> Result<Self> {
        if access.entry() == Entry::JwtChannel {
            return Ok(Self::of_channel(app, &channels::load(&app.db, ChannelId::PLATFORM).await?.channel.config));
        }
        Ok(Self::of_agent(app, &access.agent))
    }
}

fn interface(url: &str, binding: &str, version: &str) -> Value {
    json!({"url": url, "protocolBinding": binding, "protocolVersion": version})
}

/// The 1.0 fields. They name no tool and no model: those tell what the owner has connected.
pub(crate) fn public(agent: &agent::Model, endpoint: &CardEndpoint) -> Value {
    let runtime = runtime::of(&agent.runtime);
    let description = if agent.description.trim().is_empty() { &agent.name } else { &agent.description };
    let own = json!({
        "name": agent.name,
        "description": description,
        "version": format!("1.0.{}", agent.version),
        "defaultInputModes": runtime.input_modes(),
        "defaultOutputModes": runtime.output_modes(),
        "skills": skills(agent, description),
    });
    with_endpoint(own, endpoint)
}

/// The skills that the owner wrote, or else one generic skill. Clients refuse a card with no skill, or a skill with no tag.
fn skills(agent: &agent::Model, description: &str) -> Value {
    let tags = if agent.tags.is_empty() { json!(["general"]) } else { json!(agent.tags) };
    if agent.skills.0.is_empty() {
        return json!([{"id": "general", "name": agent.name, "description": description, "tags": tags}]);
    }
    let write = |skill: &Skill| {
        let mut written = json!({"id": skill.id, "name": skill.name, "description": skill.description});
        written["tags"] = if skill.tags.is_empty() { tags.clone() } else { json!(skill.tags) };
        if !skill.examples.is_empty() {
            written["examples"] = json!(skill.examples);
        }
        written
    };
    agent.skills.0.iter().map(write).collect()
}

/// Adds the fields that are the same for every agent at an endpoint: interfaces, capabilities and security.
pub(crate) fn with_endpoint(mut card: Value, endpoint: &CardEndpoint) -> Value {
    let json_rpc = ["1.0", "0.3"].map(|version| interface(&endpoint.url, "JSONRPC", version));
    let hitl = json!({"uri": hitl::URI, "description": "Questions and approvals as structured messages."});
    card["supportedInterfaces"] = json_rpc.iter().chain(&endpoint.other_interfaces).cloned().collect();
    card["capabilities"] =
        json!({"streaming": true, "pushNotifications": true, "extendedAgentCard": true, "extensions": [hitl]});
    card["securitySchemes"] =
        json!({"bearer": {"httpAuthSecurityScheme": {"scheme": "bearer", "description": endpoint.credentials}}});
    // The SDKs drop empty values before they verify, and the specification does not. With a scope here the card has
    // none, and both readings sign the same bytes.
    let mut requirements = vec![json!({"schemes": {"bearer": {"list": ["a2a"]}}})];
    for (name, scheme) in oauth_schemes(endpoint) {
        card["securitySchemes"][name] = json!({"oauth2SecurityScheme": scheme});
        requirements.push(json!({"schemes": {name: {"list": [oauth::SCOPE]}}}));
    }
    card["securityRequirements"] = requirements.into();
    card
}

/// Each scheme's name and fields. In 1.0 a scheme can have only one flow.
fn oauth_schemes(endpoint: &CardEndpoint) -> Vec<(&'static str, Value)> {
    if !endpoint.takes_oauth {
        return Vec::new();
    }
    let token_url = format!("{}{}", endpoint.base_url, oauth::TOKEN_PATH);
    let scopes = json!({oauth::SCOPE: "Call the agents that the key is granted."});
    let code = json!({
        "authorizationUrl": format!("{}{}", endpoint.base_url, oauth::AUTHORIZE_PATH),
        "tokenUrl": token_url,
        "refreshUrl": token_url,
        "scopes": scopes,
        "pkceRequired": true,
    });
    let metadata_url = format!("{}{}", endpoint.base_url, oauth::METADATA_PATH);
    let scheme =
        |name: &'static str, flow: Value| (name, json!({"flows": {name: flow}, "oauth2MetadataUrl": metadata_url}));
    vec![
        scheme("clientCredentials", json!({"tokenUrl": token_url, "scopes": scopes})),
        scheme("authorizationCode", code),
    ]
}

/// For a caller with access: the public card, and the models that it may choose.
pub(super) fn extended(agent: &agent::Model, endpoint: &CardEndpoint) -> Value {
    let mut card = public(agent, endpoint);
    if !agent.exposure.allowed_models.is_empty() {
        extensions_of(&mut card).push(json!({
            "uri": MODELS_EXTENSION,
            "description": "Name one of these models in message metadata, under portico/model.",
            "params": {"models": agents::callable_models(agent)},
        }));
    }
    card
}

fn extensions_of(card: &mut Value) -> &mut Vec<Value> {
    card["capabilities"]["extensions"].as_array_mut().expect("every card lists extensions")
}

/// Signs the 1.0 fields, then adds the ones that 0.3 clients need, unless the reader is known to speak 1.0.
pub(crate) async fn signed(
    app: &App,
    endpoint: &CardEndpoint,
    mut card: Value,
    reader: Option<Version>,
) -> Result<Value> {
    let canonical = serde_json_canonicalizer::to_vec(&card).or_internal()?;
    let jwks_url = format!("{}/.well-known/jwks.json", endpoint.base_url);
    card["signatures"] = json!([app.signing.sign_card(&canonical, &jwks_url).await?]);

    // A default value is left out of what is signed, but some clients look for this one.
    for extension in extensions_of(&mut card) {
        extension["required"] = json!(false);
    }
    if reader == Some(Version::V1) {
        return Ok(card);
    }
    card["url"] = json!(endpoint.url);
    card["protocolVersion"] = json!("0.3.0");
    card["preferredTransport"] = json!("JSONRPC");
    let mut security = vec![json!({"bearer": []})];
    for (name, scheme) in oauth_schemes(endpoint) {
        // The Python SDK rebuilds a 1.0 scheme from its 0.3 fields before it verifies, so these must be all of them.
        for (field, value) in scheme.as_object().into_iter().flatten() {
            card["securitySchemes"][name][field] = value.clone();
        }
        card["securitySchemes"][name]["type"] = json!("oauth2");
        security.push(json!({name: [oauth::SCOPE]}));
    }
    card["security"] = security.into();
    card["supportsAuthenticatedExtendedCard"] = json!(true);
    for (field, value) in [("type", "http"), ("scheme", "bearer"), ("description", endpoint.credentials)] {
        card["securitySchemes"]["bearer"][field] = json!(value);
    }
    Ok(card)
}

/// `extras` are fields outside the protocol, which are not signed.
pub(crate) async fn serve(
    app: &App,
    request: &HttpRequest,
    unsigned: Value,
    endpoint: &CardEndpoint,
    extras: Map<String, Value>,
) -> Result<HttpResponse> {
    let mut card = signed(app, endpoint, unsigned.clone(), None).await?;
    for (field, value) in extras {
        card[field] = value;
    }
    // A signature's bytes can differ each time, so the ETag comes from what was signed, and from the header naming the key.
    Ok(caching::public_document(request, &card, &format!("{unsigned}{}", card["signatures"][0]["protected"])))
}
