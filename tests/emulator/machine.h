// What an emulated kernel asks of the emulator. Kernels include this too, so it includes nothing.
#pragma once

namespace ingot::emulator {

/// Threads of a block that meet.
enum class Scope : unsigned char { Warp, Warpgroup, Block };

/// An asynchronous copy, or with no source, 16 zeros.
struct Copy {
  unsigned offset;
  const void* source;
};

/// What TMA is asked for.
struct Box {
  unsigned map;
  int corner[5];
  int tap[2];
};

/// Those in which a test can plant a fault.
enum class Instruction : unsigned char {
  None,
  Box,
  Windows,
  Fp8,
  Fp8AtFullRate,
  Nvfp4,
  Mxfp4,
  Mxfp8
};

class Machine {
 public:
  /// What a thread shows the others of its warp at one meeting.
  static constexpr int kSlotWords = 8;

  [[nodiscard]] virtual unsigned thread() const = 0;
  [[nodiscard]] virtual unsigned block() const = 0;
  [[nodiscard]] virtual bool is_broken(Instruction instruction) const = 0;

  /// Waits for all of the scope, and gives whether any voted.
  virtual bool meet(Scope scope, bool vote) = 0;
  /// Shows `count` words, meets the warp, and gives the slots of all its lanes.
  virtual const unsigned* exchange(const unsigned* words, int count) = 0;

  /// These check that the memory exists, and is aligned.
  virtual char* shared(unsigned offset, unsigned bytes) = 0;
  virtual void touch(const void* address, unsigned bytes, bool is_write) = 0;

  /// A copy spoils its destination at once, and fills it only when it is waited for.
  virtual void start_copy(Copy copy) = 0;
  virtual void commit_copies() = 0;
  virtual void wait_for_copies(int pending) = 0;
  virtual void wait_for_inputs() = 0;
  /// A fault: the earlier blocks have ended, and no GPU promises that a later one will start.
  virtual void wait_for_another_block() = 0;

  /// So does a box, which is waited for at its barrier.
  virtual void start_box(unsigned to, unsigned barrier, const Box& box) = 0;
  virtual void set_up_barrier(unsigned barrier, unsigned arrivals) = 0;
  virtual void arrive(unsigned barrier, unsigned announced_bytes) = 0;
  virtual void wait_for_phase(unsigned barrier, unsigned phase) = 0;

 protected:
  ~Machine() = default;
};

using Entry = void(Machine& machine, const unsigned long long* arguments);

}  // namespace ingot::emulator
