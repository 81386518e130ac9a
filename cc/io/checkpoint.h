// Finds, reads and writes TensorFlow checkpoints.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cc/io/files.h"
#include "cc/tensor/tensor.h"

namespace tensorflow {
class BundleReader;
}

namespace graph_transforms {

// In a training folder, the file that names the newest checkpoint.
inline constexpr char kCheckpointStateFile[] = "checkpoint";

// The prefix of the checkpoint that `path` stands for: the prefix itself, one of its files, or a training folder.
std::optional<Path> FindCheckpoint(const Path& path);

// The index and data files under a prefix.
std::vector<Path> CheckpointFiles(const Path& prefix);
// Text that changes when one of those files does.
std::string StampOfCheckpoint(const Path& prefix);

class Checkpoint {
 public:
  explicit Checkpoint(Path prefix);
  ~Checkpoint();

  // The shape of each entry, by its key.
  std::map<std::string, Dims> Shapes();
  // `slice` is empty, or a shape and slice as RestoreV2 takes them. Weights are neither copied nor looked at.
  Tensor Read(const std::string& key, const std::string& slice);
  // Verifies the checksums of the values read so far. That reads every byte, so wait until they are needed.
  void CheckValuesRead();

 private:
  struct Unchecked {
    std::string key;
    Blob bytes;
    uint32_t checksum;
  };

  std::string Describe(std::string_view key) const;
  const Blob& Shard(int index);
  Tensor ReadWhole(const std::string& key);
  Tensor ReadSlice(const std::string& key, const std::string& slice);

  Path prefix_;
  std::unique_ptr<tensorflow::BundleReader> reader_;
  int shard_count_;
  std::map<int, Blob> shards_;
  std::vector<Unchecked> unchecked_;
};

void WriteCheckpoint(const Path& prefix, const std::vector<std::pair<std::string, Tensor>>& tensors);

}  // namespace graph_transforms
