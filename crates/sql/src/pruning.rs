//! Partition pruning for conditions that the Delta kernel cannot judge.
//!
//! It prunes by `pt = '2027010209'`, but not by `pt = 2027010209`, which compares numbers, nor by
//! `pt LIKE '202701%'`. Such a condition is tried here on each value of the column, and the kernel
//! is handed the values that pass.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::utils::disjunction;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown as PushDown, TableType, lit};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::{ExecutionPlan, project_schema};
use kakehi_table::delta::Queryable;

/// More values than this are handed over as the range from the first to the last.
const MOST_VALUES: usize = 32;

#[derive(Debug)]
pub(crate) struct Pruned(pub Queryable);

impl Pruned {
    /// The partition column of text that is all that the condition depends on.
    fn level_of<'a>(&self, condition: &'a Expr) -> Option<&'a str> {
        let mut columns = condition.column_refs().into_iter();
        let (column, second) = (columns.next()?, columns.next());
        let is_level = self.0.text_levels().contains(&column.name);
        (is_level && second.is_none() && !condition.is_volatile()).then_some(&column.name)
    }

    /// The values of the level that pass, in order. A value on which the condition fails to
    /// compute, as `done` does in `pt = 2027010209`, does not pass.
    async fn passing(
        &self,
        session: &dyn Session,
        level: &str,
        condition: &Expr,
    ) -> Result<Vec<ScalarValue>> {
        let field = self.schema().field_with_name(level)?.clone();
        let schema = Arc::new(Schema::new(vec![field.clone().with_nullable(true)]));
        let columns = DFSchema::try_from(schema.clone())?;
        let test = session.create_physical_expr(unnormalize_col(condition.clone()), &columns)?;
        let values = self.0.values_of(level).await;
        let (mut passing, mut failure, mut computed) = (Vec::new(), None, false);
        for value in values.map_err(|cause| DataFusionError::External(cause.into()))? {
            let is_null = value.is_none();
            let value = ScalarValue::Utf8(value).cast_to(field.data_type())?;
            let row = RecordBatch::try_new(schema.clone(), vec![value.to_array()?])?;
            match test.evaluate(&row).and_then(|it| it.into_array(1)) {
                Ok(verdict) => {
                    computed |= !is_null;
                    let passes = verdict.as_boolean_opt().is_none_or(|it| it.has_true());
                    passing.extend(passes.then_some(value));
                }
                Err(error) => failure = Some(error),
            }
        }
        match failure {
            // It fails on every value, so the fault is the condition's.
            Some(error) if !computed => Err(error),
            _ => Ok(passing),
        }
    }
}

/// A condition that the kernel understands, and that those values meet. `None` for no values.
fn admitting(level: &str, values: Vec<ScalarValue>) -> Option<Expr> {
    let column = || Expr::Column(Column::new_unqualified(level));
    let (null, values): (Vec<_>, Vec<_>) = values.into_iter().partition(ScalarValue::is_null);
    let mut choices: Vec<Expr> = null.iter().map(|_| column().is_null()).collect();
    match values.as_slice() {
        [first, .., last] if values.len() > MOST_VALUES => {
            let from = column().gt_eq(lit(first.clone()));
            choices.push(from.and(column().lt_eq(lit(last.clone()))));
        }
        _ => choices.extend(values.into_iter().map(|value| column().eq(lit(value)))),
    }
    disjunction(choices)
}

#[async_trait]
impl TableProvider for Pruned {
    fn schema(&self) -> SchemaRef {
        self.0.provider().schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, conditions: &[&Expr]) -> Result<Vec<PushDown>> {
        let answers = self.0.provider().supports_filters_pushdown(conditions)?;
        let widen = |(answer, condition)| match answer {
            PushDown::Unsupported if self.level_of(condition).is_some() => PushDown::Inexact,
            answer => answer,
        };
        let pairs = answers.into_iter().zip(conditions.iter().copied());
        Ok(pairs.map(widen).collect())
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        conditions: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let table = self.0.provider();
        let mut handed = Vec::new();
        for condition in conditions {
            let is_exact = table.supports_filters_pushdown(&[condition])? == [PushDown::Exact];
            let Some(level) = self.level_of(condition).filter(|_| !is_exact) else {
                handed.push(condition.clone());
                continue;
            };
            match admitting(level, self.passing(session, level, condition).await?) {
                Some(plain) => handed.push(plain),
                None => {
                    let schema = project_schema(&self.schema(), projection)?;
                    return Ok(Arc::new(EmptyExec::new(schema)));
                }
            }
        }
        table.scan(session, projection, &handed, limit).await
    }
}
