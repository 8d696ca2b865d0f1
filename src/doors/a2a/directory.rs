//! A key's directory: the cards of the agents that it can call.

use actix_web::web::{Data, Json};
use actix_web::{HttpRequest, get};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::card;
use super::card::CardEndpoint;
use crate::api::app::App;
use crate::base::error::Result;
use crate::base::http::credential;
use crate::base::http::listing::{Page, Paging, Query};
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(list_granted_agents);
}

/// A signed public card.
#[derive(Serialize, ToSchema)]
#[schema(value_type = Object)]
struct AgentCard(Value);

/// The cards of the exposed agents that are granted to the key, newest first
#[utoipa::path(
    tag = "a2a",
    security(("key" = [])),
    params(Paging),
    responses((status = 200, body = Page<AgentCard>), Problem),
)]
#[get("/api/v1/a2a/agents")]
async fn list_granted_agents(app: Data<App>, request: HttpRequest, query: Query) -> Result<Json<Page<AgentCard>>> {
    let key = app.gate.identify_key(credential(&request)).await?;
    app.engine.count_directory_request(&key).await?;
    let page = key.page_of_agents(&app.db, &query.paging()?).await?;
    let mut items = Vec::with_capacity(page.items.len());
    for agent in &page.items {
        let endpoint = CardEndpoint::of_agent(&app, agent);
        items.push(AgentCard(card::signed(&app, &endpoint, card::public(agent, &endpoint), None).await?));
    }
    Ok(Json(Page { items, next_cursor: page.next_cursor }))
}
