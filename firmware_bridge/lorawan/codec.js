// The payload codec of herdgate collars, for ChirpStack 4 and The Things Stack. Paste it in as it is.
// The gateway reads the bytes itself, so this is for the server's console and for other applications.
// It keeps to ECMAScript 5.1, which is what The Things Stack runs.

// `make codecs` writes LAYOUT from herdgate_bridge/wire. Do not edit it.
var LAYOUT = {
  marks: {
    now: 209,
    intervals: 210,
    brief: 211
  },
  brief_bytes: 11,
  intervals_min: [1, 5, 10, 15, 20, 30, 60, 120],
  number_wrap: 1792,
  mantissa_bits: 6,
  doings: ["grazing", "ruminating", "resting", "walking", "other"],
  postures: ["standing", "lying"],
  now: [
    { name: "mark", bits: 8, step: 1, low: 0, floating: false },
    { name: "model", bits: 16, step: 1, low: 0, floating: false },
    { name: "behavior", bits: 3, step: 1, low: 0, floating: false },
    { name: "posture", bits: 2, step: 1, low: 0, floating: false },
    { name: "battery_mv", bits: 7, step: 20, low: 2000, floating: false },
    { name: "lat", bits: 23, step: 2.1457672119140625e-05, low: -90, floating: false },
    { name: "lon", bits: 24, step: 2.1457672119140625e-05, low: -180, floating: false },
    { name: "fix_age_min", bits: 5, step: 1, low: 0, floating: false },
    { name: "confidence", bits: 7, step: 0.01, low: 0, floating: false },
    { name: "window_s", bits: 9, step: 0.5, low: 0, floating: true }
  ],
  header: [
    { name: "mark", bits: 8, step: 1, low: 0, floating: false },
    { name: "model", bits: 16, step: 1, low: 0, floating: false },
    { name: "interval", bits: 3, step: 1, low: 0, floating: false },
    { name: "number", bits: 11, step: 1, low: 0, floating: false }
  ],
  age: { name: "age", bits: 8, step: 1, low: 0, floating: false },
  coverage: { name: "coverage", bits: 6, step: 0.016666666666666666, low: 0, floating: false },
  optional: [
    { name: "grazing_min", bits: 6, step: 0.016666666666666666, low: 0, floating: false },
    { name: "ruminating_min", bits: 6, step: 0.016666666666666666, low: 0, floating: false },
    { name: "resting_min", bits: 6, step: 0.016666666666666666, low: 0, floating: false },
    { name: "walking_min", bits: 6, step: 0.016666666666666666, low: 0, floating: false },
    { name: "lying_min", bits: 6, step: 0.016666666666666666, low: 0, floating: false },
    { name: "activity", bits: 9, step: 0.25, low: 0, floating: true },
    { name: "lying_bouts", bits: 3, step: 1, low: 0, floating: false },
    { name: "temperature", bits: 8, step: 0.5, low: -40, floating: false },
    { name: "distance_m", bits: 9, step: 1, low: 0, floating: true },
    { name: "gravity_g", bits: 9, step: 0.002, low: 0, floating: true }
  ],
  brief: [
    { name: "coverage", bits: 5, step: 0.03333333333333333, low: 0, floating: false },
    { name: "grazing_min", bits: 5, step: 0.03333333333333333, low: 0, floating: false },
    { name: "ruminating_min", bits: 5, step: 0.03333333333333333, low: 0, floating: false },
    { name: "resting_min", bits: 5, step: 0.03333333333333333, low: 0, floating: false },
    { name: "walking_min", bits: 5, step: 0.03333333333333333, low: 0, floating: false },
    { name: "lying_min", bits: 5, step: 0.03333333333333333, low: 0, floating: false },
    { name: "activity", bits: 9, step: 0.25, low: 0, floating: true },
    { name: "lying_bouts", bits: 3, step: 1, low: 0, floating: false },
    { name: "temperature", bits: 8, step: 0.5, low: -40, floating: false }
  ],
  shares: ["grazing_min", "ruminating_min", "resting_min", "walking_min", "lying_min"],
  plain: {
    mark: 193,
    bytes: 24,
    start_wrap_min: 32768,
    sending_s: 120,
    totals: [
      { name: "coverage", bits: 8, step: 0.004, low: 0, floating: false },
      { name: "activity", bits: 16, step: 0.1, low: 0, floating: false },
      { name: "grazing_min", bits: 8, step: 0.004, low: 0, floating: false },
      { name: "ruminating_min", bits: 8, step: 0.004, low: 0, floating: false },
      { name: "resting_min", bits: 8, step: 0.004, low: 0, floating: false },
      { name: "walking_min", bits: 8, step: 0.004, low: 0, floating: false },
      { name: "lying_min", bits: 8, step: 0.004, low: 0, floating: false },
      { name: "lying_bouts", bits: 8, step: 1, low: 0, floating: false },
      { name: "distance_m", bits: 16, step: 1, low: 0, floating: false }
    ],
    status: [
      { name: "fix_age_min", bits: 8, step: 1, low: 0, floating: false },
      { name: "temperature", bits: 8, step: 0.5, low: -40, floating: false },
      { name: "battery_mv", bits: 8, step: 20, low: 0, floating: false }
    ]
  },
  ahead_s: 3600,
  early_s: 5
};

function decodeUplink(input) {
  var received = input.recvTime ? new Date(input.recvTime) : new Date();
  try {
    var read = input.bytes[0] === LAYOUT.plain.mark ? readPlain : readCompact;
    return { data: read(new Bits(input.bytes), received.getTime() / 1000) };
  } catch (error) {
    return { errors: [error.message] };
  }
}

// Reads fields one after another, from the lowest bit of the first byte upward.
function Bits(bytes) {
  this.bytes = bytes;
  this.place = 0;
}

Bits.prototype.left = function () {
  return 8 * this.bytes.length - this.place;
};

Bits.prototype.code = function (width) {
  demand(width <= this.left(), "it is cut short");
  var code = 0;
  for (var bit = 0; bit < width; bit++, this.place++) {
    code |= ((this.bytes[this.place >> 3] >> (this.place & 7)) & 1) << bit;
  }
  return code;
};

Bits.prototype.value = function (field) {
  var code = this.code(field.bits);
  if (code === (1 << field.bits) - 1) return null;
  var shift = field.floating ? Math.max((code >> LAYOUT.mantissa_bits) - 1, 0) : 0;
  return field.low + ((code - (shift << LAYOUT.mantissa_bits)) << shift) * field.step;
};

Bits.prototype.record = function (fields) {
  var record = {};
  for (var each = 0; each < fields.length; each++) record[fields[each].name] = this.value(fields[each]);
  return record;
};

function demand(isTrue, fault) {
  if (!isTrue) throw new Error("not a herdgate payload: " + fault);
}

function modulo(number, divisor) {
  return ((number % divisor) + divisor) % divisor;
}

function timeText(seconds) {
  return new Date(Math.round(1000 * seconds)).toISOString();
}

function rounded(value, decimals) {
  return value === null ? null : Number(value.toFixed(decimals));
}

// The Things Stack puts a device on its map by `latitude` and `longitude`.
function addFix(data, lat, lon, seconds) {
  if (lat === null || lon === null || lat === 0 || lon === 0) return;
  data.latitude = rounded(lat, 7);
  data.longitude = rounded(lon, 7);
  data.fix_time = timeText(seconds);
}

// In `record`, coverage and minutes are shares of the interval.
function interval(record, start, minutes) {
  demand(record.coverage !== null && record.coverage < 1.000001, "an impossible coverage");
  var totals = { time: timeText(start), interval_s: 60 * minutes };
  Object.keys(record).forEach(function (name) {
    var isShare = LAYOUT.shares.indexOf(name) >= 0 && record[name] !== null;
    demand(!isShare || record[name] < 1.000001, "more minutes than the interval has");
    totals[name] = rounded(isShare ? record[name] * minutes : record[name], 4);
  });
  return totals;
}

// ---- The compact payload ----

function readCompact(bits, sent) {
  var data = { intervals: [] };
  if (bits.bytes[0] === LAYOUT.marks.now) {
    readNow(bits, sent, data);
    if (!bits.left()) return data;
  }
  var header = {};
  LAYOUT.header.forEach(function (field) {
    header[field.name] = bits.code(field.bits);
  });
  if (!("model" in data)) data.model = modelName(header.model);
  var minutes = LAYOUT.intervals_min[header.interval];
  var start = 60 * minutes * intervalNumber(header.number, 60 * minutes, sent);
  if (header.mark === LAYOUT.marks.brief) {
    data.intervals.push(interval(bits.record(LAYOUT.brief), start, minutes));
    demand(bits.left() === 0, "it is too long");
    return data;
  }
  demand(header.mark === LAYOUT.marks.intervals, "an unknown mark");
  var present = LAYOUT.optional.filter(function () {
    return bits.code(1);
  });
  do {
    var age = bits.value(LAYOUT.age);
    demand(age !== null, "an interval without a time");
    var record = bits.record([LAYOUT.coverage].concat(present));
    data.intervals.push(interval(record, start - 60 * minutes * age, minutes));
  } while (bits.left() >= 8);
  return data;
}

function readNow(bits, sent, data) {
  var isBrief = bits.bytes.length === LAYOUT.brief_bytes;
  var now = {};
  LAYOUT.now.forEach(function (field) {
    now[field.name] = isBrief && !bits.left() ? null : bits.value(field);
  });
  data.model = modelName(now.model);
  data.behavior = LAYOUT.doings[now.behavior] || null;
  data.posture = LAYOUT.postures[now.posture] || null;
  data.confidence = rounded(now.confidence, 2);
  data.window_s = now.window_s;
  data.battery_mv = now.battery_mv;
  if (now.fix_age_min !== null) addFix(data, now.lat, now.lon, sent - 60 * now.fix_age_min);
}

function modelName(code) {
  return code === null || code === 0xffff ? null : "collar-" + (0x10000 + code).toString(16).slice(1);
}

// The latest interval since 1970 that fits what was written.
function intervalNumber(written, interval_s, sent) {
  var wrap = LAYOUT.number_wrap;
  if (written >= wrap) return Math.floor((sent + LAYOUT.early_s) / interval_s) - 1 - (written - wrap);
  var latest = Math.floor((sent + LAYOUT.ahead_s) / interval_s);
  return latest - modulo(latest - written, wrap);
}

// ---- The 24-byte payload ----

function readPlain(bits, sent) {
  var plain = LAYOUT.plain;
  demand(bits.left() === 8 * plain.bytes, "it is not " + plain.bytes + " bytes long");
  bits.code(8);
  var minutes = bits.code(8);
  demand(minutes > 0, "an interval without a length");
  var start = plainStart(bits.code(16), 60 * minutes, sent);
  var record = bits.record(plain.totals);
  var lat = ((bits.code(24) << 8) * 90) / Math.pow(2, 31);
  var lon = ((bits.code(24) << 8) * 180) / Math.pow(2, 31);
  var status = bits.record(plain.status);
  record.temperature = status.temperature;
  var data = { model: null, battery_mv: status.battery_mv, intervals: [interval(record, start, minutes)] };
  if (status.fix_age_min !== null) addFix(data, lat, lon, start + 60 * (minutes - status.fix_age_min));
  return data;
}

function plainStart(written_min, interval_s, sent) {
  if (written_min < LAYOUT.plain.start_wrap_min) {
    var latest_min = Math.floor((sent + LAYOUT.ahead_s) / 60);
    return 60 * (latest_min - modulo(latest_min - written_min, LAYOUT.plain.start_wrap_min));
  }
  var past_s = modulo(sent + LAYOUT.early_s, interval_s) - LAYOUT.early_s;
  var isOnGrid = past_s < Math.min(LAYOUT.plain.sending_s, interval_s / 4);
  return (isOnGrid ? sent - past_s : Math.floor(sent)) - interval_s;
}
