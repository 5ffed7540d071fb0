//! `report.html` in a real browser.

use crate::browser::Browser;
use crate::common::Scratch;
use serde_json::{Value, json};

const REPORT: &str = "killpoint-out/report.html";

/// The lowest WCAG contrast of any text against what is behind it, and the brightness of the page.
const CONTRAST: &str = "(() => {
    const pen = new OffscreenCanvas(1, 1).getContext('2d', { willReadFrequently: true });
    const brightness = (colour) => {
        pen.fillStyle = colour;
        pen.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((part) => ((part / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = (element) => {
        const colour = getComputedStyle(element).backgroundColor;
        return colour === 'rgba(0, 0, 0, 0)' ? behind(element.parentElement) : brightness(colour);
    };
    const ratios = [...document.querySelectorAll('body *')]
        .filter((element) => element.checkVisibility() && [...element.childNodes].some((node) => node.data?.trim()))
        .map((element) => brightness(getComputedStyle(element).color) / behind(element));
    return [Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio))), behind(document.body)];
})()";

/// One browser serves every check, since starting it costs more than all of them.
#[test]
#[ignore = "slow: .ci/run runs it"]
fn the_report_works_in_chromium() {
    let mut browser = Browser::start();
    let scratch = Scratch::new();
    let scenarios = "--scenario approve --scenario stop-after-acceptance";
    scratch
        .sh(&format!("run approval --adapter reference --adapter reference,without=key {scenarios} --repeat 2"))
        .exits(1);
    a_cell_opens_by_keyboard(&mut browser, &scratch);
    light_and_dark_are_readable(&mut browser);
    a_phone_hides_no_failure(&mut browser);
    the_rates_are_filled_and_filtered(&mut browser);
    a_link_names_a_trial(&mut browser, &scratch);
    the_map_leads_to_its_trials(&mut browser);
    the_last_of_many_rows_opens(&mut browser);
    hostile_text_stays_text(&mut browser);

    let named = |method: &str| Vec::from_iter(browser.events.iter().filter(|event| event["method"] == method));
    let requests = named("Network.requestWillBeSent");
    assert!(requests.len() >= 3);
    for url in requests.iter().map(|event| event["params"]["request"]["url"].as_str().unwrap()) {
        assert!(url.starts_with("data:") || (url.starts_with("file:") && url.ends_with(REPORT)), "it asked for {url}");
    }
    // The log has whatever the page's policy had to block.
    assert_eq!([named("Runtime.exceptionThrown"), named("Log.entryAdded")].concat(), [&Value::Null; 0]);

    browser
        .eval("document.body.append(Object.assign(document.createElement('script'), { text: 'window.injected = 1' }))");
    assert_eq!(browser.eval("window.injected"), Value::Null, "the policy lets any script run");
}

fn shows(browser: &mut Browser, heading: &str) {
    browser.until(&format!("document.querySelector('#trial h2')?.textContent === {}", json!(heading)));
}

fn a_cell_opens_by_keyboard(browser: &mut Browser, scratch: &Scratch) {
    browser.open(&scratch.path(REPORT), "");
    shows(browser, "approval/stop-after-acceptance on reference,without=key");
    assert_eq!(browser.texts("#findings dd").last().unwrap(), "1 more repeat");
    ["Tab", "Tab", "Tab", "Tab", "Enter"].into_iter().for_each(|key| browser.press(key));
    shows(browser, "approval/approve on reference");
    assert_eq!(browser.eval("document.activeElement.tagName"), "H2");
    assert_eq!(browser.texts(".offends, .kill"), [""; 0]);

    ["Escape", "ArrowDown", "ArrowRight", "Enter"].into_iter().for_each(|key| browser.press(key));
    shows(browser, "approval/stop-after-acceptance on reference,without=key");
    assert_eq!(
        browser.texts(".head .lanes > *").join(","),
        "controller,worker 1,worker 2,worker 3,model,provider,records"
    );
    assert!(browser.texts(".kill")[0].contains("KILLED at provider.send:after"));
    assert_eq!(browser.texts(".offends").iter().filter(|row| row.contains("ACCEPTS")).count(), 2);
    let evidence = browser.texts("#trial table");
    for (table, part) in evidence.iter().zip(["completed", "No reply", "has no receipt", "effect_2", "absent"]) {
        assert!(table.contains(part), "no `{part}` in {table}");
    }
    assert_eq!(evidence.len(), 5);

    assert_eq!(browser.texts(".payload"), [""; 0]);
    let reached = (0..20).any(|_| {
        browser.press("Tab");
        browser.eval("document.activeElement.tagName") == "SUMMARY"
    });
    assert!(reached, "Tab never reached the timeline");
    browser.press("Enter");
    browser.until("document.querySelector('[open] .payload pre')?.textContent.includes('begin')");
}

fn light_and_dark_are_readable(browser: &mut Browser) {
    for scheme in ["light", "dark"] {
        browser.call(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
        let [contrast, brightness]: [f64; 2] = serde_json::from_value(browser.eval(CONTRAST)).unwrap();
        assert!(contrast >= 4.5, "{scheme}: {contrast}");
        assert_eq!(brightness > 0.5, scheme == "light");
    }
}

fn a_phone_hides_no_failure(browser: &mut Browser) {
    let phone = json!({"width": 375, "height": 700, "deviceScaleFactor": 1, "mobile": true});
    browser.call("Emulation.setDeviceMetricsOverride", phone);
    let hidden = "[...document.querySelectorAll('#matrix a, .map a, #findings dd, #rates td, .offends .says')].filter((element) =>
        element.getBoundingClientRect().right > 375 || element.scrollWidth > element.clientWidth).length";
    assert_eq!(browser.eval(hidden), 0);
    browser.call("Emulation.clearDeviceMetricsOverride", json!({}));
}

fn the_map_leads_to_its_trials(browser: &mut Browser) {
    let scratch = Scratch::new();
    let scenario = r#"workload = "invoice-reminder"
        params = { at = ["provider.send:after", "provider.send:before"], fault = ["drop", "kill"] }
        step = [
          { do = "start" },
          { do = "review", decision = "approve" },
          { do = "resume", faults = [{ at = "${at}", do = "${fault}" }] },
        ]"#;
    scratch.write("suite/sweep.toml", scenario).sh("run suite --adapter reference,without=key").exits(1);
    browser.open(&scratch.path(REPORT), "");
    shows(browser, "suite/sweep[at=provider.send:after,fault=drop] on reference,without=key");
    assert_eq!(browser.texts("#findings h2"), ["1 finding"]);
    assert_eq!(browser.texts(".map a"), ["pass ", "pass ", "violation 1", "violation 1"]);
    browser.eval("document.querySelector('.map a').focus()");
    ["ArrowDown", "ArrowRight", "Enter"].into_iter().for_each(|key| browser.press(key));
    shows(browser, "suite/sweep[at=provider.send:after,fault=kill] on reference,without=key");
    light_and_dark_are_readable(browser);
    a_phone_hides_no_failure(browser);
}

fn the_rates_are_filled_and_filtered(browser: &mut Browser) {
    let bars = "[...document.querySelectorAll('#rates tr:not([hidden]) .interval')]
        .map((bar) => getComputedStyle(bar).backgroundImage.match(/[\\d.]+%/)[0]).join()";
    assert_eq!(browser.eval(bars), "0%,0%,0%,100%");
    browser.eval("document.querySelector('#failing').click()");
    assert_eq!(browser.eval(bars), "100%");
    browser.eval("document.querySelector('#failing').click()");
}

fn a_link_names_a_trial(browser: &mut Browser, scratch: &Scratch) {
    browser.open(&scratch.path(REPORT), "#adapter=reference&scenario=approval/gone");
    shows(browser, "This report has no such trial");
    browser.open(&scratch.path(REPORT), "#adapter=reference,without=key&scenario=approval/approve&repeat=1");
    shows(browser, "approval/approve on reference,without=key");
    let trials = scratch.trials();
    let trial = trials.iter().rfind(|trial| trial["scenario"] == "approve").unwrap();
    assert!(browser.texts(".spawn .says")[0].contains(&format!("pid {}", trial["workers"][0]["pid"])));
}

/// Unsupported trials start no worker, and long titles spread them over several blocks.
fn the_last_of_many_rows_opens(browser: &mut Browser) {
    let scratch = Scratch::new();
    let head = format!("title = \"${{n}} {}\"\nworkload = \"invoice-reminder\"", "word ".repeat(1200));
    let values = json!(Vec::from_iter(1..=250));
    let scenario = format!("{head}\nrequires = [\"edit\"]\nparams = {{ n = {values} }}\n[[step]]\ndo = \"start\"\n");
    scratch
        .write("suite/many.toml", scenario)
        .shell_adapter("idle", "", "")
        .sh("run ./suite --adapter ./idle")
        .exits(3);
    browser.open(&scratch.path(REPORT), "#adapter=idle&scenario=suite/many[n=250]");
    shows(browser, "suite/many[n=250] on idle");
    assert!(browser.eval("document.querySelectorAll('[data-first]').length").as_u64() > Some(1));
    let visible = "document.querySelectorAll('#matrix tbody tr:not([hidden])').length";
    assert_eq!(browser.eval(visible), 200);
    browser.eval("document.querySelector('#filter').focus()");
    browser.call("Input.insertText", json!({"text": "n=250"}));
    assert_eq!(browser.eval(visible), 1);
}

fn hostile_text_stays_text(browser: &mut Browser) {
    let scratch = Scratch::new();
    scratch.run(&crate::hostile::project(&scratch)).exits(1);
    browser.open(&scratch.path(REPORT), "");
    shows(browser, "suite/<b>a,b:c&\"d\"% on hostile");
    browser.eval("document.querySelectorAll('details').forEach((row) => { row.open = true; })");
    browser.until("document.querySelector('details:not(:has(.payload))') === null");
    let hidden = ['\r', '\u{1b}', '\0', '\u{202e}'];
    let exact = hidden
        .iter()
        .fold(crate::hostile::TEXT.to_owned(), |text, &c| text.replace(c, &c.escape_unicode().to_string()));
    assert_eq!(browser.texts("code.exact"), [exact]);
    let tables = browser.texts("#trial table").concat();
    assert!(tables.contains("<i>key</i>") && tables.contains(&crate::hostile::LARGE.to_string()), "{tables}");
    assert_eq!(browser.texts("img, body script:not([data-first])"), [""; 0]);
    assert_eq!(browser.eval("window.injected"), Value::Null);
}
