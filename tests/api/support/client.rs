//! HTTP, with replies that are easy to assert on.

use std::sync::LazyLock;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use reqwest::header::HeaderMap;
use reqwest::redirect::Policy;
use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use sse_stream::{Sse, SseByteStream};

use super::PATIENCE;

/// No pooling: each test has its own runtime, and servers get killed.
/// A 303 is for a browser, and is not followed.
static HTTP: LazyLock<reqwest::Client> = LazyLock::new(|| {
    let redirects =
        Policy::custom(|next| if next.status() == 303 { next.stop() } else { Policy::default().redirect(next) });
    reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).redirect(redirects).build().unwrap()
});

#[derive(Clone)]
pub struct Client {
    pub base: String,
    headers: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    /// The JSON, or else the text as a string.
    pub body: Value,
}

impl Client {
    pub fn new(base: &str) -> Self {
        Self { base: base.to_owned(), headers: Vec::new() }
    }

    pub fn bearing(&self, token: &str) -> Self {
        self.with_header("authorization", &format!("Bearer {token}"))
    }

    pub fn with_header(&self, name: &str, value: &str) -> Self {
        let others = self.headers.iter().filter(|(known, _)| known != name).cloned();
        Self { base: self.base.clone(), headers: others.chain([(name.to_owned(), value.to_owned())]).collect() }
    }

    /// The same credentials, with another base URL.
    pub fn at(&self, base: &str) -> Self {
        Self { base: base.to_owned(), ..self.clone() }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = HTTP.request(method, format!("{}{path}", self.base));
        self.headers.iter().fold(request, |request, (name, value)| request.header(name, value))
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::GET, path)).await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::DELETE, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        Reply::to(self.request(Method::POST, path).json(&body)).await
    }

    pub async fn put(&self, path: &str, body: Value) -> Reply {
        Reply::to(self.request(Method::PUT, path).json(&body)).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Reply {
        Reply::to(self.request(Method::PATCH, path).json(&body)).await
    }

    /// The items on a list's first page.
    pub async fn items(&self, path: &str) -> Vec<Value> {
        self.get(path).await.expect(200)["items"].as_array().unwrap().clone()
    }
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = request.timeout(PATIENCE).send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await.unwrap();
        Self { status, headers, body: serde_json::from_str(&text).unwrap_or(text.into()) }
    }

    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

/// An open stream of server-sent events. Dropping it disconnects.
pub struct Events(BoxStream<'static, Result<Sse, sse_stream::Error>>);

#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    pub id: String,
    pub data: Value,
}

impl Events {
    pub async fn open(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        if response.headers()["content-type"] != "text/event-stream" {
            panic!("not a stream: {} {}", response.status(), response.text().await.unwrap());
        }
        Self(SseByteStream::new(response.bytes_stream()).boxed())
    }

    /// `None` once the server has closed the stream.
    pub async fn next(&mut self) -> Option<Event> {
        loop {
            let event = tokio::time::timeout(PATIENCE, self.0.next()).await.expect("the stream is silent")?.unwrap();
            if let Some(data) = event.data {
                return Some(Event { id: event.id.unwrap(), data: serde_json::from_str(&data).unwrap() });
            }
        }
    }

    pub async fn rest(mut self) -> Vec<Event> {
        let mut events = Vec::new();
        while let Some(event) = self.next().await {
            events.push(event);
        }
        events
    }
}
