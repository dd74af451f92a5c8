// Drawing one place with a finger. A shape is a list of parts, a part a list of rings, a ring a list of corners.
const SNAP_PX = 14;

document.addEventListener("herdgate:map", ({ target: frame, detail: { map, places } }) => {
  const form = document.getElementById("drawing");
  const button = (name) => document.getElementById(`corner-${name}`);
  const isNew = !frame.dataset.editing;
  const neighbors = places.filter((each) => each.key !== frame.dataset.editing).flatMap((each) => each.parts.flat(2));
  const layer = L.layerGroup().addTo(map);
  const renderer = L.svg();
  const past = [];
  let parts = JSON.parse(form.dataset.parts);
  let chosen = null; // the ring and the number of the corner that was tapped
  if (!parts) return; // it has too many corners to move by hand

  const pixel = (corner) => map.latLngToLayerPoint(corner);
  const isWater = () => form.elements.kind.value === "water";

  // A corner near a neighbor's takes its place, so that no strip is left between two paddocks.
  function snapped({ lat, lng }) {
    const near = !isWater() && neighbors.find((corner) => pixel(corner).distanceTo(pixel([lat, lng])) < SNAP_PX);
    return near || [lat, L.Util.wrapNum(lng, [-180, 180], true)];
  }

  function change(edit) {
    past.push(JSON.stringify(parts));
    edit();
    parts = parts.map((part) => part.filter((ring) => ring.length)).filter((part) => part.length);
    chosen = null;
    draw();
  }

  function add(corner) {
    const edges = parts.flat().filter((ring) => ring.length > 1).flatMap((ring) => ring.map((_, nth) => [ring, nth]));
    const distance = ([ring, nth]) => L.LineUtil.pointToSegmentDistance(pixel(corner), pixel(ring.at(nth - 1)), pixel(ring[nth]));
    if (!parts.length || (isWater() && parts.flat(2).length === 1)) parts = [[[corner]]];
    else if (isWater() && !edges.length) parts.push([[corner]]);
    else if (isNew || !edges.length) parts[0][0].push(corner);
    else {
      const [ring, nth] = edges.reduce((best, edge) => (distance(edge) < distance(best) ? edge : best));
      ring.splice(nth, 0, corner);
    }
  }

  function draw() {
    layer.clearLayers();
    for (const part of parts) {
      const outline = L.polygon(part, { renderer, className: "map-drawing", interactive: false }).addTo(layer);
      for (const ring of part) ring.forEach((_, nth) => handle(ring, nth, () => outline.setLatLngs(part)));
    }
    form.elements.shape.value = past.length ? JSON.stringify(parts) : "";
    button("undo").disabled = !past.length;
    button("remove").disabled = !chosen;
  }

  function handle(ring, nth, follow) {
    const isChosen = chosen?.[0] === ring && chosen[1] === nth;
    const icon = L.divIcon({ className: `map-corner${isChosen ? " chosen" : ""}`, iconSize: [36, 36] });
    const marker = L.marker(ring[nth], { icon, draggable: true, title: `Corner ${nth + 1}` }).addTo(layer);
    marker.on("click", () => {
      chosen = isChosen ? null : [ring, nth];
      draw();
    });
    marker.on("dragstart", () => past.push(JSON.stringify(parts)));
    marker.on("drag", () => {
      ring[nth] = snapped(marker.getLatLng());
      follow();
    });
    marker.on("dragend", () => setTimeout(draw)); // Leaflet is not yet done with the marker
  }

  map.doubleClickZoom.disable();
  map.on("click", ({ latlng }) => change(() => add(snapped(latlng))));
  map.on("locationfound", ({ latlng }) => change(() => add([latlng.lat, latlng.lng])));
  map.on("locationfound locationerror", ({ type }) => (button("unlocated").hidden = type === "locationfound"));
  button("here").onclick = () => map.locate({ setView: true, maxZoom: Math.max(map.getZoom(), 17), enableHighAccuracy: true });
  button("remove").onclick = () => change(() => chosen[0].splice(chosen[1], 1));
  button("undo").onclick = () => {
    [parts, chosen] = [JSON.parse(past.pop()), null];
    draw();
  };
  draw();
});
