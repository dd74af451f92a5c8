// Draws each element that has `data-map`. The server says in its attributes which layers to fetch.
// Users' text goes in only as textContent: Leaflet would take a string for HTML.
const RENEW_MS = 15000;
const MAX_NAMED = 12;
const MIN_LABEL_PX = 30;
const PLACE_COLORS = { paddock: "--fence", keep_out: "--critical", water: "--water" };

// A canvas knows no CSS variables, so a color is looked up on an element that has it.
function color(name) {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(${name}, var(--muted))`;
  const value = getComputedStyle(probe).color;
  probe.remove();
  return value;
}

function text(words) {
  return Object.assign(document.createElement("span"), { textContent: words });
}

async function load(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(response.statusText);
  return response.json();
}

// Fills a <template>: `data-text` and `data-value` name a field, and a link's `data-query` names some.
function popup(id, fields) {
  const content = document.getElementById(id).content.firstElementChild.cloneNode(true);
  for (const each of content.querySelectorAll("[data-if]")) if (!fields[each.dataset.if]) each.remove();
  for (const each of content.querySelectorAll("[data-text]")) each.textContent = fields[each.dataset.text];
  for (const each of content.querySelectorAll("[data-value]")) each.value = fields[each.dataset.value];
  for (const link of content.querySelectorAll("[data-href]")) {
    link.href = link.dataset.href.replace(/{(\w+)}/g, (_, name) => encodeURIComponent(fields[name]));
  }
  return content;
}

// Of two names that overlap, the one that comes first stays: a cow's before a paddock's.
function hideOverlapping(map) {
  const names = map.getContainer().querySelectorAll(".map-name");
  const labels = [...[...names].reverse(), ...map.getContainer().querySelectorAll(".map-label")];
  const shown = [];
  for (const [label, box] of labels.map((each) => [each, each.getBoundingClientRect()])) {
    const isCovered = shown.some((it) => box.left < it.right && it.left < box.right && box.top < it.bottom && it.top < box.bottom);
    label.style.visibility = isCovered ? "hidden" : "";
    if (!isCovered) shown.push(box);
  }
}

function drawPlaces(map, places, { withPopups, labelPane }) {
  const colors = Object.fromEntries(Object.entries(PLACE_COLORS).map(([kind, name]) => [kind, color(name)]));
  const drop = L.divIcon({ className: "map-water", iconSize: [24, 24] });
  const labels = [];
  map.createPane("ground").style.zIndex = 300; // under the cows and the shading
  for (const place of places) {
    const dashArray = place.kind === "keep_out" ? "6 5" : null;
    const style = { color: colors[place.kind], weight: 2, dashArray, fillOpacity: 0.13, interactive: withPopups };
    for (const part of place.parts) {
      let shape;
      if (part[0].length === 1) {
        L.marker(part[0][0], { icon: drop, pane: "ground", interactive: false, keyboard: false }).addTo(map);
        shape = L.circleMarker(part[0][0], { ...style, radius: 4, stroke: false, fillOpacity: 0 }).addTo(map);
      } else {
        shape = L.polygon(part, style).addTo(map).bringToBack();
        const label = L.tooltip({ permanent: true, direction: "center", className: "map-label", pane: labelPane });
        labels.push([label.setContent(text(place.name)).setLatLng(shape.getCenter()), shape.getBounds()]);
      }
      if (withPopups) shape.bindPopup(() => popup("place-popup", place));
    }
  }
  const nameThoseInView = () => {
    for (const [label, bounds] of labels) {
      const [west, east] = [bounds.getNorthWest(), bounds.getNorthEast()].map((at) => map.project(at).x);
      if (east - west >= MIN_LABEL_PX && map.getBounds().intersects(bounds)) label.addTo(map);
      else label.remove();
    }
    hideOverlapping(map);
  };
  map.on("moveend", nameThoseInView).whenReady(nameThoseInView);
}

function drawHerd(map, layer, herd, withPopups) {
  const colors = {};
  const known = (name) => (colors[name] ??= color(`--${{ resting: "dot-resting", unknown: "ink" }[name] ?? name}`));
  const radius = herd.length > 400 ? 3.5 : 4.5;
  let named = 0;
  layer.clearLayers();
  // The most urgent come first, and are drawn last so that they lie on top.
  const dots = herd.map(([name, lat, lon, tone, about, alert]) => {
    const style = { radius, weight: 1, color: known("card"), fillColor: known(tone), fillOpacity: 1 };
    if (tone === "stale") Object.assign(style, { color: known("muted"), weight: 1.5, fillOpacity: 0 });
    if (alert) Object.assign(style, { radius: 7, weight: 2, color: known("ink"), fillColor: known("critical"), fillOpacity: 1 });
    const dot = L.circleMarker([lat, lon], { ...style, interactive: withPopups });
    if (withPopups) dot.bindPopup(() => popup("cow-popup", { name, lat, lon, about, alert }));
    if (withPopups && alert && named++ < MAX_NAMED) {
      dot.bindTooltip(text(name), { permanent: true, direction: "top", offset: [0, -6], className: "map-name" });
    }
    return dot;
  });
  for (const dot of dots.reverse()) layer.addLayer(dot);
  hideOverlapping(map);
}

function drawCells(map, frame, { cells, south, west, lat_step, lon_step, caption }) {
  frame.querySelector(".map-caption")?.append(caption);
  const fillOpacity = frame.classList.contains("drawing") ? 0.4 : 0.85;
  const colors = [1, 2, 3, 4, 5].map((level) => color(`--heat-${level}`));
  for (const [row, column, level] of cells) {
    const [lat, lon] = [south + row * lat_step, west + column * lon_step];
    const style = { stroke: false, fillColor: colors[level], fillOpacity, interactive: false };
    L.rectangle([[lat, lon], [lat + lat_step, lon + lon_step]], style).addTo(map).bringToBack();
  }
}

function drawTrack(map, frame, { fixes, gap_s, zone }) {
  const scrubber = frame.querySelector(".map-scrubber");
  frame.querySelector(".map-nothing").hidden = fixes.length > 0;
  if (!fixes.length) return;
  const lines = (some) =>
    some.reduce((all, [time, ...at], nth) => {
      if (!nth || time - some[nth - 1][0] > gap_s) all.push([]);
      all.at(-1).push(at);
      return all;
    }, []);
  const style = { color: color("--track"), interactive: false };
  const known = lines(fixes);
  const gaps = known.slice(1).map((line, nth) => [known[nth].at(-1), line[0]]);
  L.polyline(gaps, { ...style, weight: 1.5, opacity: 0.5, dashArray: "2 6" }).addTo(map);
  L.polyline(known, { ...style, weight: 2, opacity: 0.5 }).addTo(map);
  const lately = L.polyline([], { ...style, weight: 4 }).addTo(map);
  const cow = L.circleMarker([0, 0], { ...style, radius: 8, color: color("--card"), fillColor: style.color, fillOpacity: 1 });
  const [slider, output] = [scrubber.querySelector("input"), scrubber.querySelector("output")];
  const clock = new Intl.DateTimeFormat("en-GB", {
    timeZone: zone, weekday: "short", day: "numeric", month: "short", hour: "2-digit", minute: "2-digit",
  });
  slider.oninput = () => {
    const [time, ...at] = fixes[slider.value];
    lately.setLatLngs(lines(fixes.filter(([then]) => then <= time && then > time - 2 * 3600)));
    cow.setLatLng(at).addTo(map);
    output.value = slider.ariaValueText = clock.format(time * 1000);
  };
  slider.value = slider.max = fixes.length - 1;
  slider.oninput();
  scrubber.hidden = false;
}

async function show(frame) {
  const { places: placesUrl, herd: herdUrl, track, cells, tiles, credit, editing, at, shown } = frame.dataset;
  const isEmbedded = frame.classList.contains("embedded");
  const withPopups = Boolean(document.getElementById("place-popup"));
  const map = L.map(frame.querySelector(".map-canvas"), {
    renderer: L.canvas({ tolerance: 8, padding: 0.5 }),
    maxZoom: 20,
    fadeAnimation: false,
    zoomSnap: 0.1,
    attributionControl: false,
    // Within a longer page, one finger and the wheel must still scroll it.
    scrollWheelZoom: !isEmbedded,
    dragging: !(isEmbedded && L.Browser.mobile),
  });
  L.control.scale({ imperial: false }).addTo(map);
  if (tiles) {
    L.tileLayer(tiles, { maxZoom: 20, maxNativeZoom: 19, referrerPolicy: "origin" }).addTo(map);
    L.control.attribution({ prefix: false }).addAttribution(text(credit).innerHTML).addTo(map);
  }
  const [farm, herd, way, grid] = await Promise.all([placesUrl, herdUrl, track, cells].map((url) => url && load(url)));

  const place = farm.places.find((each) => each.key === (editing ?? shown));
  const followed = way?.fixes.length ? way.fixes.map(([, ...fix]) => fix) : null;
  const chosen = place?.parts.flat(2) ?? followed ?? (at && [JSON.parse(at)]);
  const everything = [...farm.places.flatMap((each) => each.parts.flat(2)), ...(herd?.extent ?? []), ...(grid?.extent ?? [])];
  const fit = (points) => map.fitBounds(points, { padding: editing || shown ? [56, 56] : [20, 20], maxZoom: 18, animate: false });
  if (chosen || everything.length) fit(chosen || everything);
  else map.setView([20, 0], 2);

  const others = farm.places.filter((each) => each.key !== editing);
  drawPlaces(map, others, { withPopups, labelPane: grid ? "tooltipPane" : "ground" });
  if (grid) drawCells(map, frame, grid);
  if (way) drawTrack(map, frame, way);
  if (herd) {
    const layer = L.layerGroup().addTo(map);
    drawHerd(map, layer, herd.animals, withPopups);
    const renew = async () => {
      if (!frame.isConnected) return clearInterval(timer);
      if (document.hidden || frame.querySelector(".leaflet-popup")) return;
      const latest = await load(herdUrl).catch(() => null);
      frame.querySelector(".map-failure").hidden = Boolean(latest);
      if (latest) drawHerd(map, layer, latest.animals, withPopups);
    };
    const timer = setInterval(renew, RENEW_MS);
  }
  if (shown && place) map.openPopup(popup("place-popup", place), L.latLngBounds(chosen).getCenter());
  frame.leaflet = map;
  frame.dispatchEvent(new CustomEvent("herdgate:map", { bubbles: true, detail: { map, places: farm.places } }));
}

function showAll() {
  for (const frame of document.querySelectorAll("[data-map=waiting]")) {
    frame.dataset.map = "loading";
    show(frame).then(
      () => (frame.dataset.map = "ready"),
      () => (frame.querySelector(".map-failure").hidden = false),
    );
  }
}

document.addEventListener("herdgate:swapped", showAll);
showAll();
