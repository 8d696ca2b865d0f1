//! Sends queued mail by SMTP, at least once.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures_util::future::try_join_all;
use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use sea_orm::{ConnectionTrait, FromQueryResult};
use uuid::Uuid;

use super::BACKOFF;
use crate::base::config::Settings;
use crate::base::error::Result;
use crate::base::jobs::BackgroundJobs;
use crate::base::secrets::MasterKey;
use crate::features::auth::password_reset;
use crate::store::{Db, sql};

const POLL_EVERY: Duration = Duration::from_secs(1);
const PRUNE_EVERY: Duration = Duration::from_secs(300);
/// For one mail. Its lease is twice as long.
const TIMEOUT: Duration = Duration::from_secs(30);
const AT_ONCE: i64 = 4;

pub(crate) struct Smtp {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
}

#[derive(FromQueryResult)]
struct LeasedMail {
    id: Uuid,
    recipient: String,
    subject: String,
    sealed_body: Vec<u8>,
    failures: i32,
}

struct SendError {
    cause: String,
    is_permanent: bool,
}

impl SendError {
    fn permanent(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), is_permanent: true }
    }
}

impl Smtp {
    /// `None` if mail is off.
    pub(crate) fn from_settings(settings: &Settings) -> anyhow::Result<Option<Self>> {
        let url = settings.smtp_url.as_ref().map(|url| url.expose().trim()).filter(|url| !url.is_empty());
        let from = settings.mail_from.as_deref().map(str::trim).filter(|from| !from.is_empty());
        let (Some(url), Some(from)) = (url, from) else {
            if url.is_some() || from.is_some() {
                tracing::warn!("mail is off: it needs both PORTICO_SMTP_URL and PORTICO_MAIL_FROM");
            }
            return Ok(None);
        };
        // The error could quote the password.
        let transport = AsyncSmtpTransport::<Tokio1Executor>::from_url(url).ok().context(
            "PORTICO_SMTP_URL must be like smtps://user:password@host, or smtp://user:password@host?tls=required",
        )?;
        let from = from.parse().context("PORTICO_MAIL_FROM must be like `Portico <portico@example.com>`")?;
        Ok(Some(Self { transport: transport.build(), from }))
    }

    pub(crate) fn start(self, jobs: &BackgroundJobs, db: Db, master_key: MasterKey) {
        jobs.every(
            "send_mail",
            POLL_EVERY,
            (Arc::new(self), db.clone(), master_key),
            |(smtp, db, master_key)| async move {
                while smtp.send_due(&db, &master_key).await? {}
                Ok(())
            },
        );
        jobs.every("delete_old_mail", PRUNE_EVERY, db, async |db: Db| {
            db.execute_unprepared("DELETE FROM mail WHERE created_at < now() - interval '2 days'").await?;
            password_reset::delete_old(&db).await
        });
    }

    /// Gives whether there was any. Somebody is waiting for a reset link, so those go first.
    async fn send_due(&self, db: &Db, master_key: &MasterKey) -> Result<bool> {
        const LEASE: &str = "
            UPDATE mail SET due_at = now() + make_interval(secs => $1) WHERE id IN (
                SELECT id FROM mail WHERE sealed_body IS NOT NULL AND due_at <= now()
                ORDER BY kind <> 'password_reset', due_at LIMIT $2 FOR NO KEY UPDATE SKIP LOCKED
            ) RETURNING *";
        let lease = sql(LEASE, [(TIMEOUT * 2).as_secs_f64().into(), AT_ONCE.into()]);
        let due = LeasedMail::find_by_statement(lease).all(db).await?;
        try_join_all(due.iter().map(|mail| self.attempt(db, master_key, mail))).await?;
        Ok(!due.is_empty())
    }

    async fn attempt(&self, db: &Db, master_key: &MasterKey, mail: &LeasedMail) -> Result<()> {
        const RETRY: &str =
            "UPDATE mail SET failures = failures + 1, due_at = now() + make_interval(secs => $2) WHERE id = $1";
        const DONE: &str = "UPDATE mail SET sealed_body = NULL WHERE id = $1";
        let mut outcome = sql(DONE, [mail.id.into()]);
        if let Err(SendError { cause, is_permanent }) = self.send(master_key, mail).await {
            let wait = BACKOFF.get(mail.failures as usize).filter(|_| !is_permanent);
            tracing::warn!(mail_id = %mail.id, cause, will_retry = wait.is_some(), "cannot send a mail");
            if let Some(wait) = wait {
                outcome = sql(RETRY, [mail.id.into(), f64::from(*wait).into()]);
            }
        }
        db.execute_raw(outcome).await?;
        Ok(())
    }

    async fn send(&self, master_key: &MasterKey, mail: &LeasedMail) -> Result<(), SendError> {
        let body = master_key.open(mail.id, &mail.sealed_body).map_err(SendError::permanent)?;
        let message = Message::builder()
            // The same on every attempt, so that a repeat can be known.
            .message_id(Some(format!("<{}@{}>", mail.id, self.from.email.domain())))
            .from(self.from.clone())
            .to(Mailbox::new(None, mail.recipient.parse().map_err(SendError::permanent)?))
            .subject(&mail.subject)
            .header(ContentType::TEXT_PLAIN)
            .body(body.expose().to_owned())
            .map_err(SendError::permanent)?;
        match tokio::time::timeout(TIMEOUT, self.transport.send(message)).await {
            Ok(Ok(_)) => Ok(()),
            // 55x is about this mail. Any other refusal, such as of the password, may be mended by the operator.
            Ok(Err(error)) => {
                let is_permanent = error.status().is_some_and(|code| u16::from(code) >= 550);
                Err(SendError { cause: error.to_string(), is_permanent })
            }
            Err(_) => Err(SendError { cause: "the server did not answer in time".into(), is_permanent: false }),
        }
    }
}
