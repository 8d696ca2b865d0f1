//! Mail: what each says, and the queue that it waits in. All of it is plain text.

pub(crate) mod notices;

use sea_orm::ConnectionTrait;
use uuid::Uuid;

use crate::base::error::Result;
use crate::base::secrets::{MasterKey, Secret};
use crate::features::orgs;
use crate::model::enums::Role;
use crate::model::ids::OrgId;
use crate::store::entity::invitation;
use crate::store::{json_row, json_rows, sql};

/// So that an organization cannot use the operator's mail server to send in bulk.
const MAX_INVITATIONS_A_DAY: i64 = 200;

/// It exists only on a server that has SMTP, so without that nothing is queued.
#[derive(Clone)]
pub(crate) struct MailQueue {
    master_key: MasterKey,
    base_url: String,
}

struct Mail {
    org_id: Option<OrgId>,
    kind: &'static str,
    subject: String,
    body: String,
}

impl MailQueue {
    pub(crate) fn new(master_key: MasterKey, base_url: String) -> Self {
        Self { master_key, base_url }
    }

    /// Gives false if the organization has used up its mail for the day. The invitation works all the same.
    pub(crate) async fn invite(
        &self,
        txn: &impl ConnectionTrait,
        invitation: &invitation::Model,
        token: &Secret,
        inviter: &str,
    ) -> Result<bool> {
        const RECENT: &str = "
            SELECT count(*)::text FROM mail WHERE org_id = $1 AND kind = 'invitation' AND created_at > now() - interval '1 day'";
        if json_row::<i64>(txn, sql(RECENT, [invitation.org_id.into()])).await? >= MAX_INVITATIONS_A_DAY {
            return Ok(false);
        }
        let (place, page) = match invitation.org_id {
            Some(org_id) => (format!("“{}” on Portico", orgs::find(txn, org_id).await?.name), "invitation"),
            None => ("Portico".to_owned(), "signup"),
        };
        let link = self.link(&format!("/{page}?token={}", token.expose()));
        let until = invitation.expires_at.format("%-d %B %Y, %H:%M UTC");
        let mail = Mail {
            org_id: invitation.org_id,
            kind: "invitation",
            subject: format!("You are invited to {place}"),
            body: format!(
                "{inviter} has invited you to {place}. To accept, open:\n\n{link}\n\nThe link works until {until}."
            ),
        };
        self.queue(txn, &invitation.email, &mail).await?;
        Ok(true)
    }

    /// To a page of the console. A browser keeps what follows the `#` out of its requests, and so out of any log.
    fn link(&self, page: &str) -> String {
        format!("{}/#{page}", self.base_url)
    }

    async fn queue(&self, txn: &impl ConnectionTrait, recipient: &str, mail: &Mail) -> Result<()> {
        const QUEUE: &str =
            "INSERT INTO mail (id, org_id, kind, recipient, subject, sealed_body) VALUES ($1, $2, $3, $4, $5, $6)";
        let id = Uuid::now_v7();
        let body = self.master_key.seal(id, &Secret::new(&mail.body));
        let values = [
            id.into(),
            mail.org_id.into(),
            mail.kind.into(),
            recipient.into(),
            // A mail program would decode `=?...?=` in a name, which could then show anything.
            mail.subject.replace("=?", "= ?").into(),
            body.into(),
        ];
        txn.execute_raw(sql(QUEUE, values)).await?;
        Ok(())
    }

    /// To each member of the mail's organization who has one of the roles.
    async fn queue_for_roles(&self, txn: &impl ConnectionTrait, roles: &[Role], mail: &Mail) -> Result<()> {
        const MEMBERS: &str = "
            SELECT json_build_array(email, role)::text FROM membership JOIN user_account u ON u.id = user_id
            WHERE org_id = $1 AND NOT by_support AND disabled_at IS NULL";
        for (email, role) in json_rows::<(String, Role)>(txn, sql(MEMBERS, [mail.org_id.into()])).await? {
            if roles.contains(&role) {
                self.queue(txn, &email, mail).await?;
            }
        }
        Ok(())
    }
}
