#include "runtime/device/fault_log.h"

#include "support/error.h"
#include "support/log.h"

namespace ingot::runtime {
namespace {

constexpr int64_t kWordsInValue = sizeof(int64_t) / sizeof(uint32_t);

bool is_overflow(const jit::Hazard* met) {
  return met != nullptr && met->kind == jit::Hazard::Kind::Overflow;
}

}  // namespace

FaultLog::FaultLog(Allocation memory) : memory_(std::move(memory)) {
  add_word({{jit::Hazard::Kind::Index,
             "an index is out of range, a size does not fit, or a value is too large for the "
             "engine's precision, so the outputs are not valid: check the inputs"}},
           codegen::Steering::Require::kMostValues);
}

std::span<uint32_t> FaultLog::words() const {
  return {static_cast<uint32_t*>(pointer_to(memory_.address)), hazards_.size()};
}

void FaultLog::add_word(jit::Hazards hazards, int64_t values) {
  const size_t count = 1 + kWordsInValue * values;
  hazards_.push_back(std::move(hazards));
  hazards_.resize(hazards_.size() + count - 1);
  std::ranges::fill(words().last(count), 0);
}

Address FaultLog::word_for(const jit::Step& step) {
  auto found = places_.find(step.hazards);
  if (found == places_.end()) {
    if (step.hazards.empty()) return memory_.address;
    const int64_t values = std::ranges::max(step.hazards, {}, &jit::Hazard::values).values;
    if (std::ssize(hazards_) + kWordsInValue * values >= kWords) return memory_.address;
    found = places_.emplace(step.hazards, hazards_.size()).first;
    add_word(step.hazards, values);
  }
  return address_of(&words()[found->second]);
}

const jit::Hazard* FaultLog::met_by(size_t word) const {
  const size_t number = std::min<size_t>(words()[word], hazards_[word].size());
  return number == 0 ? nullptr : &hazards_[word][number - 1];
}

size_t FaultLog::first_word() const {
  const bool minds_overflow = overlookers_ == 0 && !are_weights_made_up_;
  size_t word = 0;
  for (; word < hazards_.size(); ++word) {
    const jit::Hazard* met = met_by(word);
    if (met != nullptr && (minds_overflow || !is_overflow(met))) break;
  }
  return word;
}

const jit::Hazard* FaultLog::first() const {
  const size_t word = first_word();
  return word < hazards_.size() ? met_by(word) : nullptr;
}

std::string FaultLog::message_of(size_t word) const {
  const jit::Hazard& met = *met_by(word);
  Ints values(met.values);
  std::ranges::copy(std::as_bytes(words().subspan(word + 1, kWordsInValue * met.values)),
                    std::as_writable_bytes(std::span(values)).begin());
  return met.message + ir::Constraint{0, {}, met.pattern, {values.begin(), values.end()}}.explain();
}

void FaultLog::report() {
  const size_t word = first_word();
  const std::string message = word < hazards_.size() ? message_of(word) : "";
  std::ranges::fill(words(), 0);
  if (word < hazards_.size()) throw Error(Fault::Argument, message);
}

OverlookOverflow::OverlookOverflow(Queue& queue) : queue_(queue) {
  finish(queue_);
  ++queue_.faults().overlookers_;
}

OverlookOverflow::~OverlookOverflow() {
  wait_quietly(queue_);
  FaultLog& faults = queue_.faults();
  --faults.overlookers_;
  for (size_t word = 0; word < faults.hazards_.size(); ++word) {
    if (is_overflow(faults.met_by(word))) faults.words()[word] = 0;
  }
}

void finish(Queue& queue) {
  queue.wait();
  queue.faults().report();
}

void wait_quietly(Queue& queue) noexcept {
  try {
    queue.wait();
  } catch (const std::exception& error) {
    log(LogLevel::Warning, "{}", error.what());
  }
}

}  // namespace ingot::runtime
