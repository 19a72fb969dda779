//! Running a query over a Delta Lake warehouse, with DataFusion.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field};
use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::{SQLOptions, SessionContext};
use datafusion::sql::parser::Statement;
use datafusion::sql::resolve::resolve_table_references;
use futures::{StreamExt, TryStreamExt, stream};
use kakehi_table::Warehouse;
use kakehi_table::delta::{DeltaWarehouse, session_config};

use crate::pruning::Pruned;
use crate::statement::{check_restricted, lists_tables, parse, respell, tokenize};
use crate::{Error, Limits, Result, Rows};

const INFORMATION_SCHEMA: &str = "information_schema";

/// They build a value of any size in one step, which neither limit can interrupt.
const UNBOUNDED_FUNCTIONS: &[&str] = &[
    "array_repeat",
    "array_resize",
    "generate_series",
    "lpad",
    "range",
    "repeat",
    "rpad",
];

/// Starts a query. With `limits` it is fit for a caller who may only look at the tables.
pub async fn query(warehouse: &DeltaWarehouse, text: &str, limits: Option<Limits>) -> Result<Rows> {
    let Some(limits) = limits else {
        return start(warehouse, text, session(None)?).await;
    };
    check_restricted(text)?;
    let session = session(Some(limits.memory))?;
    limits.enforce(start(warehouse, text, session)).await
}

fn session(memory: Option<usize>) -> Result<SessionContext> {
    let config = session_config().with_information_schema(true);
    let Some(memory) = memory else {
        return Ok(SessionContext::new_with_config(config));
    };
    let no_disk = DiskManagerBuilder::default().with_mode(DiskManagerMode::Disabled);
    let runtime = RuntimeEnvBuilder::new()
        .with_memory_limit(memory, 1.0)
        .with_disk_manager_builder(no_disk);
    let session = SessionContext::new_with_config_rt(config, runtime.build_arc()?);
    for name in UNBOUNDED_FUNCTIONS {
        session.deregister_udf(name);
    }
    Ok(session)
}

async fn start(warehouse: &DeltaWarehouse, text: &str, session: SessionContext) -> Result<Rows> {
    let tokens = tokenize(text)?;
    // Which columns there are is known only once the tables are.
    let draft = parse(respell(tokens.clone(), &BTreeSet::new()))?;
    if lists_tables(&draft) {
        return list_tables(warehouse).await;
    }
    let mut columns = BTreeSet::new();
    let mut tables = Vec::new();
    for name in table_names(warehouse, &draft, &session).await? {
        let table = open(warehouse, &name).await?;
        for field in table.schema().fields() {
            gather_names(field, &mut columns);
        }
        tables.push((name, table));
    }
    let statement = parse(respell(tokens, &columns))?;
    // The query may spell one table in several ways, and respelling may have changed them.
    let spellings = references(&statement)?;
    for (name, table) in tables {
        let spellings = spellings.iter().map(TableReference::table);
        let spellings = spellings.filter(|it| it.to_lowercase() == name);
        for spelling in spellings.chain([name.as_str()]).collect::<BTreeSet<_>>() {
            session.register_table(TableReference::bare(spelling), table.clone())?;
        }
    }

    let state = session.state();
    let plan = state.statement_to_plan(statement).await;
    let plan = plan.map_err(Error::in_query)?;
    SQLOptions::new()
        .with_allow_ddl(false)
        .with_allow_dml(false)
        .with_allow_statements(false)
        .verify_plan(&plan)?;
    let frame = session.execute_logical_plan(plan).await?;
    let batches = frame.execute_stream().await?;
    Ok(Rows {
        schema: batches.schema(),
        batches: batches.err_into().boxed(),
    })
}

/// DataFusion's own answer would open every table, and list its own views among them.
async fn list_tables(warehouse: &DeltaWarehouse) -> Result<Rows> {
    let names: ArrayRef = Arc::new(StringArray::from(warehouse.tables().await?));
    let batch = RecordBatch::try_from_iter([("table_name", names)])?;
    Ok(Rows {
        schema: batch.schema(),
        batches: stream::iter([Ok(batch)]).boxed(),
    })
}

fn references(statement: &Statement) -> Result<Vec<TableReference>> {
    let (tables, _) = resolve_table_references(statement, false).map_err(Error::in_query)?;
    Ok(tables)
}

/// The tables that the statement needs, in lower case. Only those are opened.
async fn table_names(
    warehouse: &DeltaWarehouse,
    statement: &Statement,
    session: &SessionContext,
) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    let mut needs_all = false;
    for reference in references(statement)? {
        let (name, schema) = (reference.table().to_lowercase(), reference.schema());
        if schema.is_some_and(|schema| schema.eq_ignore_ascii_case(INFORMATION_SCHEMA)) {
            needs_all = true;
        } else if session.table_function(&name).is_err() {
            names.insert(name);
        }
    }
    if needs_all {
        names.extend(warehouse.tables().await?.iter().map(|it| it.to_lowercase()));
    }
    Ok(names)
}

async fn open(warehouse: &DeltaWarehouse, name: &str) -> Result<Arc<dyn TableProvider>> {
    let table = match warehouse.queryable(name).await {
        // No table can have such a name.
        Err(kakehi_table::Error::Refused { .. }) => None,
        other => other?,
    };
    match table {
        Some(table) => Ok(Arc::new(Pruned(table))),
        None => Err(Error::Query(warehouse.lacks(name).await?)),
    }
}

fn gather_names(field: &Field, names: &mut BTreeSet<String>) {
    names.insert(field.name().clone());
    match field.data_type() {
        DataType::Struct(members) => members.iter().for_each(|it| gather_names(it, names)),
        DataType::List(part) | DataType::Map(part, _) => gather_names(part, names),
        _ => {}
    }
}
