//! Serves the console, whose built files are in the binary.

use std::borrow::Cow;

use actix_web::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY};
use actix_web::web::{self, Data, Json};
use actix_web::{HttpRequest, HttpResponse, get};
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::api::app::App;
use crate::base::config::Signup;
use crate::base::error::Result;
use crate::base::http;
use crate::base::http::problem::Problem;
use crate::base::http::routes::Routes;

/// Stands in the page wherever its response's nonce goes.
const NONCE_MARK: &str = "__CSP_NONCE__";

#[derive(rust_embed::Embed)]
#[folder = "admin-ui/dist"]
struct Files;

pub(crate) fn configure(routes: &mut Routes) {
    routes.service(get_site);
    // A name cannot start with a dot or hold a slash, so none leaves the folder.
    let files = web::resource(["/", r"/{file:(?:assets/)?[\w-][\w.-]*\.\w+}"]);
    routes.undocumented(|config| {
        config.service(files.get(serve_file).head(serve_file).default_service(web::to(http::unknown_route)))
    });
}

async fn serve_file(app: Data<App>, request: HttpRequest) -> Result<HttpResponse> {
    let name = request.match_info().get("file").unwrap_or("index.html");
    let bytes = match &app.settings.console_dir {
        Some(directory) => tokio::fs::read(directory.join(name)).await.ok().map(Cow::Owned),
        None => Files::get(name).map(|file| file.data),
    };
    let Some(bytes) = bytes else { return http::unknown_route(request).await };
    let nonce = Uuid::new_v4().simple().to_string();
    let policy = format!(
        "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{nonce}'; img-src 'self' data:; font-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    );
    let mut response = HttpResponse::Ok();
    response.insert_header((CONTENT_SECURITY_POLICY, policy)).insert_header((REFERRER_POLICY, "no-referrer"));
    if name == "index.html" {
        let page = String::from_utf8_lossy(&bytes).replace(NONCE_MARK, &nonce);
        return Ok(response.content_type("text/html; charset=utf-8").body(page));
    }
    // An asset's name holds a hash of its content.
    let caching = if name.starts_with("assets/") { "public, max-age=31536000, immutable" } else { "max-age=3600" };
    response.insert_header((CACHE_CONTROL, caching)).content_type(mime_guess::from_path(name).first_or_octet_stream());
    Ok(response.body(bytes))
}

#[derive(Serialize, ToSchema)]
struct Site {
    #[schema(inline)]
    signup: Signup,
    base_url: String,
    /// Where the operator sends customers to add funds.
    add_funds_url: Option<String>,
    /// Whether the server sends mail, and so whether a password can be reset.
    mail: bool,
    /// Whether customers can add funds through Stripe Checkout.
    payments: bool,
    version: &'static str,
}

/// What the console needs to know before anyone logs in
#[utoipa::path(tag = "operations", security(()), responses((status = 200, body = Site), Problem))]
#[get("/api/v1/site")]
async fn get_site(app: Data<App>) -> Json<Site> {
    let signup = app.settings.signup;
    let add_funds_url = app.settings.add_funds_url.clone();
    Json(Site {
        signup,
        base_url: app.base_url.clone(),
        add_funds_url,
        mail: app.mail.is_some(),
        payments: app.stripe.is_some(),
        version: env!("CARGO_PKG_VERSION"),
    })
}
