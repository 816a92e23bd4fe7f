#include "tasks/chat/sampler.h"

#include <bit>
#include <cmath>

#include "tasks/checkpoints/network.h"

namespace ingot::tasks {
namespace {

constexpr int64_t kAnySize = Network::kAny;

/// The columns of the input `rules`.
enum Rule : uint8_t { kTemperature, kTopK, kTopP, kMinP, kUniform, kRuleCount };

Term with_changes(Network& net, Term logits) {
  const Term places = net.input("places", INGOT_INT64, {kAnySize, 2});
  const Term changes = net.input("changes", INGOT_FLOAT32, {kAnySize, 2})
                           .then("Reshape", {places.then("Shape")}, {{"allowzero", int64_t{1}}});
  const auto column = [&](int64_t i) {
    return changes.then("Gather", {net.integer(i)}, {{"axis", int64_t{1}}});
  };
  const Term old = logits.then("GatherND", {places});
  return logits.then(
      "ScatterND",
      {places, where(old < net.real(0), old * column(0), old / column(0)) + column(1)});
}

/// The input has no rows if every token is allowed.
Term only_allowed(Network& net, Term logits, int64_t words) {
  const Term given =
      net.input("allowed", INGOT_UINT8, {kAnySize, ceil_div(words, 8)}).as(INGOT_UINT32);
  const Term pads =
      net.add("Concat", {net.list({0, 0}), logits.sizes(0, 1) - given.sizes(0, 1), net.list({0})},
              {{"axis", int64_t{0}}});
  const Term bytes = given.then("Pad", {pads, net.integer(255).as(INGOT_UINT32)}).unsqueezed({2});
  const Term shifts =
      net.add("Range", {net.integer(0), net.integer(8), net.integer(1)}).as(INGOT_UINT32);
  const Term bits = bytes.then("BitShift", {shifts}, {{"direction", "RIGHT"}})
                        .then("BitwiseAnd", {net.integer(1).as(INGOT_UINT32)});
  return where(bits.reshaped({0, round_up(words, 8)}).sliced(1, 0, words).as(INGOT_BOOL), logits,
               net.real(-INFINITY));
}

/// The place of the one that is drawn among the candidates, which are in order. Each has a stretch
/// of the line from 0 to the sum of their weights, and the uniform number names a point on that.
Term drawn_place(Network& net, Term candidates, Term rules) {
  const auto rule = [&](Rule which) { return rules.sliced(1, which, which + 1); };
  const Term zero = net.real(0);
  const Term all = ((candidates - candidates.sliced(1, 0, 1)) / rule(kTemperature)).then("Exp");
  const Term weights = where(candidates.places(1).as(INGOT_FLOAT32) < rule(kTopK), all, zero);
  const Term starts = weights.then("CumSum", {net.integer(1)}, {{"exclusive", int64_t{1}}});
  const Term ends = starts + weights;
  const Term stays = (zero < weights) & (rule(kMinP) <= weights) &
                     (starts <= rule(kTopP) * ends.sliced(1, -1, INT64_MAX));
  const Term point = where(stays, ends, zero).reduced("ReduceMax", 1) * rule(kUniform);
  return where(stays & (starts <= point), candidates.places(1), net.integer(0))
      .reduced("ReduceMax", 1);
}

}  // namespace

/// Its output `results` is [rows, 2, n]: tokens and their log-probabilities, the drawn one first.
Engine Sampler::engine_for(int64_t words, int64_t ranks) {
  Network net(ranks);
  net.name_layers("sampler");
  const Term given = net.input("logits", INGOT_FLOAT32, {kAnySize, words});
  const Term logits = only_allowed(net, with_changes(net, given), words);
  const Term rules =
      net.input("rules", INGOT_FLOAT32, {kAnySize, kRuleCount})
          .then("Reshape", {given.sizes(0, 1).then("Concat", {net.list({kRuleCount})},
                                                   {{"axis", int64_t{0}}})});
  const std::vector<Term> best = net.add_many(
      2, "TopK", {logits, net.input("candidates", INGOT_UINT8, {kAnySize, 0}).sizes(0, 1)});
  const Term place = drawn_place(net, best[0], rules);
  const auto reported = [&](Term x) {
    const Attributes along_rows{{"axis", int64_t{1}}};
    return x.then("GatherElements", {place}, along_rows)
        .then("Concat", {x.sliced(1, 0, kMostAlternatives)}, along_rows)
        .unsqueezed({1});
  };
  const Term peak = best[0].sliced(1, 0, 1);
  const Term log_total = (logits - peak).then("Exp").reduced("ReduceSum", 1).then("Log");
  net.output("chosen", best[1].then("GatherElements", {place}, {{"axis", int64_t{1}}}).agreed());
  net.output("results",
             reported(best[1].as(INGOT_FLOAT32))
                 .then("Concat", {reported(best[0] - peak - log_total)}, {{"axis", int64_t{1}}})
                 .agreed());
  return net.finish({});
}

Context context_after(const Context& leader, const Model& model) {
  return leader.stream() != nullptr ? Context(model, leader.stream()) : Context(model);
}

Sampler::Sampler(const Runtime& runtime, const Context& leader, int64_t words, int64_t ranks)
    : words_(words),
      logits_(runtime.allocate(kMostRows * words * sizeof(float))),
      chosen_(runtime.allocate(kMostRows * sizeof(int64_t))),
      context_(context_after(leader, runtime.load(engine_for(words, ranks)))) {
  // Kernels that came in the middle of a reply might round otherwise, and so spoil its seed.
  context_.configure({{"specialize", "eager"},
                      {"generic_input", "places"},
                      {"generic_input", "changes"},
                      {"generic_input", "allowed"}});
  context_.bind_output("chosen", chosen_.data(), kMostRows * sizeof(int64_t));
}

int64_t Sampler::device_bytes() {
  return kMostRows * words_ * int64_t{sizeof(float)} +
         Json::parse(context_.describe())["device_bytes"].get<int64_t>();
}

PendingDraws Sampler::draw(const std::vector<Draw>& rows) {
  const int64_t count = std::ssize(rows);
  const int64_t width = ceil_div(words_, 8);
  const bool has_masks =
      std::ranges::any_of(rows, [](const Draw& x) { return x.allowed != nullptr; });
  Ints places;
  std::vector<float> changes;
  std::vector<uint8_t> allowed(has_masks ? count * width : 0, 255);
  std::vector<float> rules;
  int64_t candidates = 1;
  for (int64_t i = 0; i < count; ++i) {
    const Draw& row = rows[i];
    for (const auto& [token, penalty, bias] : row.changes) {
      places.insert(places.end(), {i, token});
      changes.insert(changes.end(), {penalty, bias});
    }
    if (row.allowed) std::ranges::copy(*row.allowed, &allowed[i * width]);
    const bool is_greedy = row.temperature == 0;
    const int64_t top_k = is_greedy ? 1 : row.top_k > 0 ? row.top_k : words_;
    rules.insert(rules.end(), {is_greedy ? 1 : row.temperature, static_cast<float>(top_k),
                               row.top_p, row.min_p, is_greedy ? 0 : row.uniform});
    candidates = std::max({candidates, top_k, row.alternatives});
  }
  // Each new size takes a new plan of launches, so the lists grow in steps. Repeats do no harm.
  const size_t padded = places.empty() ? 0 : std::max<size_t>(std::bit_ceil(places.size()), 512);
  while (places.size() < padded) {
    places.push_back(places[places.size() - 2]);
    changes.push_back(changes[changes.size() - 2]);
  }
  const Shape pairs{std::ssize(places) / 2, 2};
  places_.set(context_, "places", std::move(places), pairs);
  changes_.set(context_, "changes", std::move(changes), pairs);
  allowed_.set(context_, "allowed", std::move(allowed), {has_masks ? count : 0, width});
  rules_.set(context_, "rules", std::move(rules), {count, kRuleCount});
  candidates_.set(context_, "candidates", {},
                  {std::min<int64_t>(std::bit_ceil<uint64_t>(candidates), words_), 0});
  context_.set_input("logits", {INGOT_FLOAT32, logits_.data(), {count, words_}, INGOT_DEVICE});
  context_.enqueue();
  return {context_.download("results"),
          transformed(rows, [](const Draw& x) { return x.alternatives; })};
}

std::vector<Drawn> PendingDraws::finish() {
  const Array results = download_.finish();
  const int64_t width = results.shape[2];
  return transformed(count_up(0, results.shape[0]), [&](int64_t row) {
    const float* tokens = static_cast<const float*>(results.data) + 2 * row * width;
    const auto at = [&](int64_t i) {
      return Candidate{static_cast<int64_t>(tokens[i]), tokens[width + i]};
    };
    return Drawn{at(0), transformed(count_up(1, std::min(1 + alternatives_[row], width)), at)};
  });
}

}  // namespace ingot::tasks
