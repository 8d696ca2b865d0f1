//! Finds the passages that best answer a question. No word has to match, and rare ones count most.

use sea_orm::ConnectionTrait;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::candidates::{self, Term};
use super::terms;
use crate::base::error::Result;
use crate::base::limits::slots::{Slot, Slots};
use crate::model::ids::{DocumentId, KnowledgeBaseId, OrgId};
use crate::store::transaction::Transaction;
use crate::store::{Db, json_param, json_rows, sql};

const SEARCHES_PER_ORG: usize = 2;
const SEARCHES: usize = 4;
const PASSAGES: usize = 5;
const MAX_QUESTION_CHARS: usize = 4000;
const MAX_TERMS: i64 = 16;
/// Saying a term often raises its weight by half at most, as `ts_rank` gives one term no more than 0.1.
const MAX_REPEAT_FACTOR: f64 = 1.5;

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Passage {
    #[schema(value_type = Uuid)]
    pub(crate) document_id: DocumentId,
    pub(crate) document: String,
    pub(crate) text: String,
}

#[derive(Serialize, Deserialize, ToSchema, Clone, PartialEq)]
pub(crate) struct DocumentName {
    #[schema(value_type = Uuid)]
    pub(crate) id: DocumentId,
    pub(crate) name: String,
}

pub(crate) fn documents_of(passages: &[Passage]) -> Vec<DocumentName> {
    let mut documents = Vec::new();
    for named in passages.iter().map(|passage| DocumentName { id: passage.document_id, name: passage.document.clone() })
    {
        if !documents.contains(&named) {
            documents.push(named);
        }
    }
    documents
}

/// A search keeps a connection and one of Postgres's processors busy, so few run at once.
pub(crate) fn slots() -> Slots {
    Slots::new(SEARCHES_PER_ORG, SEARCHES)
}

pub(crate) async fn best_passages(
    db: &Db,
    _slot: Slot,
    org_id: OrgId,
    base_id: KnowledgeBaseId,
    question: &str,
) -> Result<Vec<Passage>> {
    // The weight is BM25's inverse document frequency.
    const TERMS: &str = "
        SELECT json_build_object(
            'query', quote_literal(lexeme), 'chunks', t.chunks, 'share', t.chunks::float8 / b.chunks,
            'weight', ln(1 + (b.chunks - t.chunks + 0.5) / (t.chunks + 0.5))
        )::text
        FROM knowledge_base b JOIN term t ON t.base_id = b.id
        WHERE b.id = $1 AND b.org_id = $2 AND lexeme = ANY(tsvector_to_array(to_tsvector('english', $3)))
        ORDER BY t.chunks, lexeme LIMIT $4";
    // With a LIMIT, the planner prefers to scan the table, expecting early matches that may not come. JIT and parallel
    // workers take longer to start than these queries take to run.
    const BY_INDEX: &str = "
        SET LOCAL enable_seqscan = off; SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0;
        SET LOCAL statement_timeout = '10s'";
    let words = terms::searchable(&question.chars().take(MAX_QUESTION_CHARS).collect::<String>());
    let txn = Transaction::begin(db).await?;
    txn.execute_unprepared(BY_INDEX).await?;
    let terms: Vec<Term> =
        json_rows(&txn, sql(TERMS, [base_id.into(), org_id.into(), words.into(), MAX_TERMS.into()])).await?;
    let (rare, common) = candidates::split_by_rarity(&terms);
    let mut ranking = Ranking { txn: &txn, base_id, terms: &terms, best: Vec::new() };
    if !rare.is_empty() {
        ranking.consider(&candidates::any_of(rare), candidates::MAX_RARE_CHUNKS).await?;
    }
    for step in candidates::widening_steps(common) {
        if step.weight * MAX_REPEAT_FACTOR <= ranking.score_to_beat() {
            break;
        }
        let ranked = ranking.consider(&step.query, candidates::MAX_COMMON_CHUNKS).await?;
        if let Some(narrower) = step.narrower
            && ranked == candidates::MAX_COMMON_CHUNKS
        {
            ranking.consider(&narrower, candidates::MAX_COMMON_CHUNKS).await?;
        }
        if ranked >= PASSAGES as i64 {
            break;
        }
    }
    let passages = ranking.best.into_iter().map(|ranked| ranked.passage).collect();
    txn.commit().await?;
    Ok(passages)
}

#[derive(Deserialize)]
struct Ranked {
    id: i64,
    score: f64,
    passage: Passage,
    /// How many chunks it was ranked with.
    candidates_ranked: i64,
}

struct Ranking<'a> {
    txn: &'a Transaction,
    base_id: KnowledgeBaseId,
    terms: &'a [Term],
    /// The best first.
    best: Vec<Ranked>,
}

impl Ranking<'_> {
    /// Ranks up to `most` chunks that match `query`, and gives how many there were.
    async fn consider(&mut self, query: &str, most: i64) -> Result<i64> {
        const RANK: &str = "
            WITH wanted AS MATERIALIZED (
                SELECT query::tsquery, weight FROM json_to_recordset($1::json) w (query text, weight float8)
            ), candidates AS MATERIALIZED (
                SELECT id, (SELECT sum(weight * (1 + 5 * ts_rank(terms, query))) FROM wanted WHERE terms @@ query) AS score
                FROM chunk WHERE terms @@ $2::tsquery LIMIT $3
            ), scored AS (
                SELECT * FROM candidates ORDER BY score DESC, id LIMIT $4
            )
            SELECT json_build_object(
                'id', c.id, 'score', score, 'candidates_ranked', (SELECT count(*) FROM candidates),
                'passage', json_build_object('document_id', d.id, 'document', d.name, 'text', c.text)
            )::text
            FROM scored JOIN chunk c USING (id) JOIN document d ON d.id = c.document_id WHERE d.base_id = $5";
        let in_base = format!("'{}' & ({query})", terms::base_marker(self.base_id));
        let values =
            [json_param(&self.terms), in_base.into(), most.into(), (PASSAGES as i64).into(), self.base_id.into()];
        let found: Vec<Ranked> = json_rows(self.txn, sql(RANK, values)).await?;
        let count = found.first().map_or(0, |ranked| ranked.candidates_ranked);
        self.best.extend(found);
        self.best.sort_by(|one, other| other.score.total_cmp(&one.score).then(one.id.cmp(&other.id)));
        self.best.dedup_by_key(|ranked| ranked.id);
        self.best.truncate(PASSAGES);
        Ok(count)
    }

    fn score_to_beat(&self) -> f64 {
        self.best.get(PASSAGES - 1).map_or(0.0, |last| last.score)
    }
}
