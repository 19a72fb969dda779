"""Two ways to use kakehi from Airflow 3.

Every worker needs the binary and KAKEHI_HOME, with the same state: a shared PostgreSQL, unless
there is only one machine.
"""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, CronTriggerTimetable

ZONE = "Asia/Shanghai"
START = datetime(2027, 1, 1, tzinfo=ZoneInfo(ZONE))
# With this timetable the logical date is the scheduled time, which is what --at means.
HOURLY = CronTriggerTimetable("15 * * * *", timezone=ZONE)
AT = "--at {{ logical_date.isoformat() }}"

# Airflow schedules the loads. The summary becomes the task's XCom.
with DAG("load_orders", schedule=HOURLY, start_date=START, catchup=True, max_active_runs=1):
    BashOperator(
        task_id="sync",
        bash_command=f'kakehi sync "$KAKEHI_HOME/orders.toml" {AT} --wait 30m --json',
        retries=3,
        retry_delay=timedelta(minutes=1),
    )

# `kakehi serve` schedules the loads, and Airflow only what depends on them.
with DAG("report_orders", schedule=HOURLY, start_date=START):
    wait = BashOperator(task_id="wait", bash_command=f"kakehi wait orders {AT} --timeout 2h")
    report = BashOperator(task_id="report", bash_command="kakehi sql 'SELECT COUNT(*) FROM orders'")
    wait >> report
