// A job's versions, and what each changed.

import { get, post, url } from "../api.js";
import { h, redraw } from "../dom.js";
import { minute } from "../format.js";
import { t } from "../i18n.js";
import { button, confirmed, segments } from "../parts/controls.js";
import { card, difference, textBlock } from "../parts/layout.js";
import { loaded, pill, toast } from "../parts/states.js";

export function versionsTab(job, refreshHeading) {
  let current = job.version;
  let chosen = current;
  let view = "changes";

  function render(versions) {
    const page = h(".split");
    const draw = () => {
      const version = versions.find(({ number }) => number === chosen);
      return redraw(page, card(t("Versions"), h(".picks", versions.map(entry))), detail(version));
    };

    function entry({ number, created_at: created, author, note }) {
      const onclick = () => {
        chosen = number;
        draw();
      };
      return h(
        "button.pick",
        { "aria-pressed": number === chosen, onclick },
        h(
          "span.row",
          h("strong", t("Version {number}", { number })),
          number === current && pill("good", t("Current")),
        ),
        note && h("span", note),
        h("span.muted.small", [minute(created, job.timezone), author].filter(Boolean).join(" · ")),
      );
    }

    function detail({ number, text }) {
      const title = t("Version {number}", { number });
      const restore = async () => {
        const consequence = t(
          "Later runs use this version. Windows that are loaded stay as they are.",
        );
        if (!(await confirmed(title, consequence, t("Make current")))) return;
        const { warnings } = await post(url`jobs/${job.name}/rollback`, { version: number });
        if (warnings.length > 0) toast("warn", warnings.join("\n"));
        current = number;
        draw();
        await refreshHeading();
      };
      const switcher = segments(
        view,
        [
          ["changes", t("Changes")],
          ["text", t("Whole file")],
        ],
        (value) => {
          view = value;
          draw();
        },
      );
      const changes = () => get(url`jobs/${job.name}/difference?from=${number - 1}&to=${number}`);
      return card(
        [
          title,
          number > 1 && switcher,
          number !== current && button(t("Make current"), restore, { icon: "repeat" }),
        ],
        number > 1 && view === "changes" ? loaded(changes, difference) : textBlock(text.text),
      );
    }

    return draw();
  }

  return loaded(() => get(url`jobs/${job.name}/versions`), render);
}
