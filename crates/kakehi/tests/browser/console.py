"""Drives the console as a person would: console.py SCENARIO URL TOPIC."""

import csv
import os
import re
import sys

from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 120_000
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
FORMULA = "=SUM(1,2)"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("main").get_by_role("link", name=name, exact=True).first.click()


def field(page, label):
    return page.get_by_label(label, exact=True)


def type_in(page, label, text):
    field(page, label).fill(text)
    field(page, label).blur()


def see(page, text):
    expect(page.locator("body")).to_contain_text(text)


def figure(page, label):
    return page.locator(".figures > div", has=page.get_by_text(label, exact=True)).locator("dd")


def choose_topic(page, topic):
    see(page, "No job is published yet")
    follow(page, "New job")
    field(page, "Topic").select_option(topic)
    expect(field(page, "Job name")).not_to_have_value("")


def publish(page, version):
    press(page, "Schedule and publish")
    see(page, f"This will be version {version}")
    press(page, "Publish")
    expect(figure(page, "Version")).to_have_text(str(version))


def backfill_recent_hours(page):
    """By keyboard: from the newest window that is due, back over six more."""
    page.locator("button.cell[tabindex='0']").focus()
    page.keyboard.press("ArrowLeft")
    for _ in range(6):
        page.keyboard.press("Shift+ArrowLeft")
    see(page, "7 windows")
    press(page, "Backfill")


def six_steps(page, topic):
    choose_topic(page, topic)
    see(page, "sku-29")
    type_in(page, "Job name", "orders")
    press(page, "Next")

    type_in(page, "Table", "orders")
    see(page, "orders will be created")
    press(page, "Next")

    expect(page.locator(".tree")).to_contain_text(re.compile(r"9007199254740\d\d\d"))
    press(page, "Same name")
    expect(field(page, "Source field of order_id")).to_have_value("order.id")
    press(page, "Clear")
    see(page, "No column is mapped")
    for path in ["order.id", "order.quantity", "items[0].sku", "__offset__"]:
        press(page, f"Map {path}")
    expect(field(page, "Source field of kafka_offset")).to_be_visible()
    type_in(page, "Type of order_quantity", "int")
    type_in(page, "Name of items_0_sku", "sku")

    press(page, "TOML")
    text = field(page, "TOML")
    expect(text).to_have_value(re.compile(r'\nsku = \{ from = "items\[0\]\.sku"'))
    good = text.input_value()
    text.fill(good.replace("topic =", "topik ="))
    see(page, "did you mean `topic`?")
    text.fill(good + "\n[speed]\nconcurrency = 1 # gently\n")
    press(page, "Form")
    press(page, "Preview rows")
    expect(page.locator("td.value").filter(has_text="sku-").first).to_be_visible()
    press(page, "Next")

    expect(field(page, "Concurrency")).to_have_value("1")
    type_in(page, "Concurrency", "2")
    field(page, "Dirty record policy").select_option("count")
    expect(field(page, "Records in a run")).to_have_value("100")
    press(page, "Next")

    press(page, "Run trial")
    expect(figure(page, "Rows")).to_have_text("20")
    see(page, "9007199254740029")
    press(page, "Next")

    field(page, "Cycle").select_option("1d")
    expect(page.locator("td.mono").first).to_have_text(re.compile(r"^pt=\d{8}$"))
    field(page, "Cycle").select_option("1h")
    expect(page.locator("td.mono").first).to_have_text(re.compile(r"^pt=\d{10}$"))
    publish(page, 1)

    operate(page)
    map_onto_the_existing_table(page, topic)


def operate(page):
    backfill_recent_hours(page)
    see(page, "30 rows, 1 dirty, 0 late")
    page.locator("button.cell.has-dirty").click()
    press(page, "Verify")
    see(page, "Kafka and the table agree on 1 of 1 window.")
    run = page.locator(".selection a")
    backfilled = run.inner_text()
    press(page, "Rerun")
    expect(run).not_to_have_text(backfilled)
    run.click()
    expect(figure(page, "Rows")).to_have_text("10")
    see(page, "Ranges read")

    follow(page, "orders")
    follow(page, "Dirty records")
    see(page, "many")
    follow(page, "Edit the job")
    press(page, "Mapping")
    press(page, "Unmap order_quantity")
    publish(page, 2)
    follow(page, "Versions")
    expect(page.locator("pre.text .bad")).to_contain_text("order.quantity")
    press(page, "Whole file")
    see(page, "concurrency = 2 # gently")
    follow(page, "Dirty records")
    press(page, "Replay")
    see(page, "1 record gave 1 row.")
    see(page, "No dirty records")

    press(page, "Pause")
    see(page, "Paused")
    follow(page, "Query")
    field(page, "Query").press("Control+Enter")
    see(page, "20 rows in")


def map_onto_the_existing_table(page, topic):
    page.get_by_role("link", name="New job").click()
    field(page, "Topic").select_option(topic)
    press(page, "Destination")
    type_in(page, "Table", "orders")
    see(page, "order_quantity")
    press(page, "Mapping")
    press(page, "Same name")
    expect(field(page, "Source field of kafka_offset")).to_have_value("__offset__")
    expect(field(page, "Source field of sku")).to_have_value("")
    field(page, "Source field of sku").focus()
    press(page, "Map items[0].sku")
    expect(field(page, "Source field of sku")).to_have_value("items[0].sku")
    press(page, "Same row")
    expect(field(page, "Source field of order_quantity")).to_have_value("order.quantity")
    expect(field(page, "Source field of sku")).not_to_have_value("items[0].sku")

    press(page, "Light or dark")
    press(page, "日本語")
    see(page, "スケジュールと公開")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    expect(field(page, "トピック")).to_have_value(topic)


def delimited(page, topic):
    choose_topic(page, topic)
    expect(field(page, "Record format")).to_have_value("delimited")
    press(page, "Mapping")
    press(page, "Same name")
    press(page, "Preview rows")
    expect(page.locator("td.value").filter(has_text=re.compile(r"^tea$")).first).to_be_visible()


def see_as_text(page, text=MARKUP):
    see(page, text)
    expect(page.locator("main img, main b, .toasts img, dialog img")).to_have_count(0)


def markup(page, topic):
    choose_topic(page, topic)
    see_as_text(page)
    type_in(page, "Job name", "hostile")
    press(page, "Destination")
    type_in(page, "Table", MARKUP)
    see_as_text(page)
    type_in(page, "Table", "hostile")
    press(page, "Mapping")
    see_as_text(page)
    page.locator(".tree button", has_text="<img").first.click()
    for path in ["formula", "quantity"]:
        press(page, f"Map {path}")
    type_in(page, "Type of quantity", "int")

    press(page, "Trial")
    type_in(page, "startTime", MARKUP)
    see_as_text(page)
    type_in(page, "startTime", "")
    press(page, "Run trial")
    see(page, "See the log")
    see_as_text(page)
    press(page, "Limits")
    field(page, "Dirty record policy").select_option("unlimited")
    press(page, "Schedule and publish")
    type_in(page, "Note", MARKUP)
    publish(page, 1)

    backfill_recent_hours(page)
    see(page, "1 row, 1 dirty")
    for tab in ["Dirty records", "Versions"]:
        follow(page, tab)
        see_as_text(page)
    follow(page, "Query")
    field(page, "Query").fill('SELECT *, 1 AS "<b>name</b>", 2 AS "=1+1" FROM hostile')
    press(page, "Run query")
    see_as_text(page)
    see_as_text(page, "<b>name</b>")
    with page.expect_download() as download:
        press(page, "Download CSV")
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert MARKUP in cells and any(cell.endswith(FORMULA) for cell in cells), cells
    assert not any(cell.startswith("=") for cell in cells), cells

    page.evaluate("name => { location.hash = '#/jobs/' + encodeURIComponent(name) }", MARKUP)
    see(page, "no job named")
    see_as_text(page)


def main():
    scenario, url, topic = sys.argv[1:]
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=os.environ["KAKEHI_TEST_CHROMIUM"])
        page = browser.new_page(locale="en-US", timezone_id="Pacific/Honolulu")
        page.set_default_timeout(PATIENCE_MS)
        faults, requests = [], []
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.on("dialog", lambda dialog: (faults.append("a script ran"), dialog.dismiss()))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        try:
            {"six_steps": six_steps, "delimited": delimited, "markup": markup}[scenario](
                page, topic
            )
        except Exception:
            print(faults, page.locator("body").inner_text(), sep="\n", file=sys.stderr)
            raise
        assert not faults, faults
        assert all(address.removeprefix("blob:").startswith(url) for address in requests), requests


if __name__ == "__main__":
    main()
