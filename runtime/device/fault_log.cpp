#include "runtime/device/fault_log.h"

#include "support/error.h"
#include "support/log.h"

namespace ingot::runtime {
namespace {

bool is_overflow(const jit::Hazard* met) {
  return met != nullptr && met->kind == jit::Hazard::Kind::Overflow;
}

}  // namespace

FaultLog::FaultLog(Allocation memory) : memory_(std::move(memory)) {
  hazards_.push_back({{jit::Hazard::Kind::Index,
                       "an index is out of range, or a value is too large for the engine's "
                       "precision, so the outputs are not valid: check the inputs"}});
  words().back() = 0;
}

std::span<uint32_t> FaultLog::words() const {
  return {static_cast<uint32_t*>(pointer_to(memory_.address)), hazards_.size()};
}

Address FaultLog::word_for(const jit::Step& step) {
  auto found = places_.find(step.hazards);
  if (found == places_.end()) {
    if (step.hazards.empty() || std::ssize(hazards_) == kWords) return memory_.address;
    found = places_.emplace(step.hazards, hazards_.size()).first;
    hazards_.push_back(step.hazards);
    words().back() = 0;
  }
  return address_of(&words()[found->second]);
}

const jit::Hazard* FaultLog::met_by(size_t word) const {
  const size_t number = words()[word];
  return number == 0 ? nullptr : &hazards_[word][std::min(number, hazards_[word].size()) - 1];
}

const jit::Hazard* FaultLog::first() const {
  const bool minds_overflow = overlookers_ == 0 && !are_weights_made_up_;
  for (size_t word = 0; word < hazards_.size(); ++word) {
    const jit::Hazard* met = met_by(word);
    if (met != nullptr && (minds_overflow || !is_overflow(met))) return met;
  }
  return nullptr;
}

void FaultLog::report() {
  const jit::Hazard* met = first();
  std::ranges::fill(words(), 0);
  if (met != nullptr) throw Error(Fault::Argument, met->message);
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
