//! The web console: its pages, and the JSON API through which they call the same [`Home`] methods
//! as the commands. Who may call at all is the listener's business.

mod api;
mod assets;
mod confine;
mod edit;
mod pages;

use axum::Router;
use axum::http::HeaderValue;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::middleware::map_response;
use axum::response::Response;
use kakehi_service::Home;

/// Only our own files run, nobody may frame us, and the browser refuses to parse any string as
/// markup, so a slip in a page cannot turn a record into script.
const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; \
                      frame-ancestors 'none'; object-src 'none'; \
                      require-trusted-types-for 'script'; trusted-types 'none'";

/// The pages at `/`, and their API under `/api`.
pub fn router(home: Home) -> Router {
    assets::routes()
        .nest("/api", api::routes().with_state(home))
        .layer(map_response(protect))
}

async fn protect(mut response: Response) -> Response {
    for (name, value) in [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "same-origin"),
        (CACHE_CONTROL, "no-store"),
    ] {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}
