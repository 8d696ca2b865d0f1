//! Every kind of administrative change that the audit log records, in one table.
//!
//! A row keeps its action as text and is shown as it was written, so one from any other release still loads.

macro_rules! actions {
    ($($variant:ident $name:literal;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub(crate) enum AuditAction { $($variant),* }

        impl AuditAction {
            /// The name that is stored and shown. Customers' tools match on it, so it never changes.
            pub(crate) fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }
        }
    };
}

actions! {
    AgentCreated "agent.created";
    AgentUpdated "agent.updated";
    AgentA2aUpdated "agent.a2a_updated";
    AgentRestored "agent.restored";
    AgentConnected "agent.connected";
    AgentDisconnected "agent.disconnected";
    AgentDeleted "agent.deleted";

    ApprovalApproved "approval.approved";
    ApprovalRejected "approval.rejected";
    ApprovalWebhookSet "approval_webhook.set";
    ApprovalWebhookDeleted "approval_webhook.deleted";

    BillingUpdated "billing.updated";
    CreditAdded "credit.added";
    CorrectionAdded "correction.added";
    RefundRecorded "refund.recorded";
    TopUpStarted "top_up.started";
    TopUpPaid "top_up.paid";
    TopUpNotCredited "top_up.not_credited";
    TopUpReversed "top_up.reversed";
    TopUpRestored "top_up.restored";
    PricesSet "prices.set";
    PricesRemoved "prices.removed";

    ChannelSaved "channel.saved";
    ChannelReadFromFile "channel.read_from_file";
    PlatformChannelChanged "platform_channel.changed";

    ConnectorCreated "connector.created";
    ConnectorUpdated "connector.updated";
    ConnectorConnected "connector.connected";
    ConnectorDisconnected "connector.disconnected";
    ConnectorDeleted "connector.deleted";

    CallerErased "caller.erased";
    EndUserErased "caller.user_erased";
    ConversationDeleted "conversation.deleted";
    CoordinationSaved "coordination.saved";
    TaskCanceled "task.canceled";
    WebhookRedelivered "webhook.redelivered";
    WebhookSecretRotated "webhook_secret.rotated";

    IdentityCreated "identity.created";
    IdentityLinkedByEmail "identity.linked_by_email";
    IdentityDeleted "identity.deleted";

    InvitationCreated "invitation.created";
    InvitationWithdrawn "invitation.withdrawn";

    KeyCreated "key.created";
    KeyUpdated "key.updated";
    KeyRotated "key.rotated";
    KeyRevoked "key.revoked";
    GrantSet "grant.set";
    GrantRevoked "grant.revoked";

    KnowledgeBaseCreated "knowledge_base.created";
    KnowledgeBaseRenamed "knowledge_base.renamed";
    KnowledgeBaseDeleted "knowledge_base.deleted";
    DocumentUploaded "document.uploaded";
    DocumentDeleted "document.deleted";

    MemberJoined "member.joined";
    MemberRoleChanged "member.role_changed";
    MemberPasswordReset "member.password_reset";
    MemberRemoved "member.removed";

    OrgCreated "org.created";
    OrgRenamed "org.renamed";
    OrgRetentionSet "org.content_retention_set";
    OrgExported "org.exported";
    OrgRecovered "org.recovered";
    OrgSuspended "org.suspended";
    OrgResumed "org.resumed";
    OrgLimitsSet "org.limits_set";
    OrgDeleted "org.deleted";

    PlatformAdminCreated "platform_admin.created";
    UserPasswordChanged "user.password_changed";
    UserDisabled "user.disabled";
    UserEnabled "user.enabled";
    UserDeleted "user.deleted";

    TokenCreated "token.created";
    TokenRevoked "token.revoked";

    OAuthClientCreated "oauth_client.created";
    OAuthClientUpdated "oauth_client.updated";
    OAuthClientSecretRotated "oauth_client.secret_rotated";
    OAuthClientDeleted "oauth_client.deleted";
    ConsentGiven "consent.given";
    ConsentRevoked "consent.revoked";
    OAuthSessionEnded "consent.session_ended";

    SsoSaved "sso.saved";
    SsoRemoved "sso.removed";
    SsoLinked "sso.linked";

    ProviderCreated "provider.created";
    ProviderUpdated "provider.updated";
    ProviderDeleted "provider.deleted";

    SigningKeyRotated "signing_key.rotated";
    SigningKeyWithdrawn "signing_key.withdrawn";

    SupportAccessGranted "support_access.granted";
    SupportAccessRevoked "support_access.revoked";
    SupportAccessExpired "support_access.expired";
}
