//! A risk service for development and tests. It distrusts the merchant `casino`, and fails for the merchant `outage`.

use axum::{Json, Router, http::StatusCode, routing::post};
use serde::Deserialize;
use tokio::net::TcpListener;

use crate::model::Payment;

#[derive(Deserialize)]
struct Question {
    payment: Payment,
}

/// Answers at `/score` until it is dropped.
pub async fn serve(listener: TcpListener) -> std::io::Result<()> {
    axum::serve(listener, Router::new().route("/score", post(score))).await
}

async fn score(Json(question): Json<Question>) -> Result<Json<u8>, StatusCode> {
    match question.payment.merchant.as_str() {
        "outage" => Err(StatusCode::SERVICE_UNAVAILABLE),
        "casino" => Ok(Json(95)),
        _ => Ok(Json(5)),
    }
}
