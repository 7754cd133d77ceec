//! The explorer's web server: who may ask, the page's files, and the limits on a question.
//!
//! The page is `/?token=TOKEN`, and all that it loads lies under `/TOKEN/`. No cookie is set, since
//! a browser would send it to every other port of this machine.

mod answers;
mod picture;
mod report;
mod table;

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::extract::{Path, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use quipu::{Cancel, Database};
use serde_json::json;

use self::answers::{Question, View};
use super::secret::Secret;

const TIME_LIMIT: Duration = Duration::from_secs(30);
/// How many questions are worked on at once.
const WORKERS: usize = 8;

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

macro_rules! files {
    ($($media:literal: $($name:literal)+;)+) => {
        &[$($(($name, concat!($media, "; charset=utf-8"), include_str!(concat!("page/", $name))),)+)+]
    };
}

/// Each file's name, media type and content.
const FILES: &[(&str, &str, &str)] = files! {
    "image/svg+xml": "icon.svg";
    "text/css": "page.css" "panel.css" "result.css";
    "text/javascript": "api.js" "dom.js" "editor.js" "graph.js" "layout.js" "look.js" "main.js"
        "menu.js" "paint.js" "panel.js" "pointer.js" "reader.js" "search.js" "sidebar.js" "table.js";
};

struct Explorer {
    database: Database,
    name: String,
    token: Secret,
}

/// Serves until the process ends.
pub fn serve(listener: TcpListener, database: Database, name: String, token: Secret) -> Result<()> {
    let explorer = Arc::new(Explorer {
        database,
        name,
        token,
    });
    let routes = Router::new()
        .route("/", get(page))
        .route("/{token}/ask", post(ask))
        .route("/{token}/{file}", get(file))
        .layer(middleware::from_fn_with_state(explorer.clone(), guard))
        .with_state(explorer);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(WORKERS)
        .thread_stack_size(super::STACK)
        .build()?;
    listener.set_nonblocking(true)?;
    runtime.block_on(async {
        Ok(axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await?)
    })
}

async fn guard(State(explorer): State<Arc<Explorer>>, request: Request, next: Next) -> Response {
    let mut response = match refusal(&request, &explorer.token) {
        Some(cause) => (StatusCode::FORBIDDEN, cause).into_response(),
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        let value = HeaderValue::from_static(value);
        response.headers_mut().insert(name, value);
    }
    response
}

fn refusal(request: &Request, token: &Secret) -> Option<&'static str> {
    let (headers, uri) = (request.headers(), request.uri());
    let host = headers
        .get(header::HOST)
        .and_then(|host| host.to_str().ok());
    // Another name means a site that points its own at this machine. Any port may be a tunnel's.
    let is_local = |host: &&str| {
        let name = host.rsplit_once(':').map_or(*host, |(name, _)| name);
        ["127.0.0.1", "localhost", "[::1]"].contains(&name)
    };
    let Some(host) = host.filter(is_local) else {
        return Some("The explorer answers only to 127.0.0.1 and localhost.\n");
    };
    let origin = headers.get(header::ORIGIN);
    if origin.is_some_and(|origin| *origin != format!("http://{host}")) {
        return Some("The explorer answers only its own page.\n");
    }
    let mut parameters = uri.query().unwrap_or_default().split('&');
    let given = match uri.path() {
        "/" => parameters.find_map(|parameter| parameter.strip_prefix("token=")),
        path => path.split('/').nth(1),
    };
    (!given.is_some_and(|given| token.is(given)))
        .then_some("Open the whole address that `quipu serve` printed, with its token.\n")
}

async fn page(State(explorer): State<Arc<Explorer>>) -> Html<String> {
    Html(include_str!("page/index.html").replace("{token}", explorer.token.reveal()))
}

async fn file(Path((_, name)): Path<(String, String)>) -> Response {
    match FILES.iter().find(|file| file.0 == name) {
        Some(&(_, media, content)) => ([(header::CONTENT_TYPE, media)], content).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

/// Stops a query when its time is up or the page has stopped waiting, both of which drop this.
struct CancelOnDrop(Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

async fn ask(State(explorer): State<Arc<Explorer>>, Json(question): Json<Question>) -> Response {
    let waiting = CancelOnDrop(Cancel::default());
    let cancel = waiting.0.clone();
    let work = tokio::task::spawn_blocking(move || {
        let view = View::new(&explorer.database, &explorer.name, cancel)?;
        anyhow::Ok(Json(view.answer(question)?).into_response())
    });
    let cause = match tokio::time::timeout(TIME_LIMIT, work).await {
        Ok(Ok(Ok(answer))) => return answer,
        Ok(Ok(Err(error))) => error.to_string(),
        Ok(Err(panic)) => panic.to_string(),
        Err(_) => format!("stopped after {TIME_LIMIT:?}; `quipu query` has no time limit"),
    };
    (StatusCode::BAD_REQUEST, Json(json!({"error": cause}))).into_response()
}
