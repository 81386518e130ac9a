// The families of rules that optimize_for_inference applies. Each has a file of its own.
#pragma once

#include <vector>

#include "cc/rewrite/rule.h"

namespace graph_transforms {

using Rules = std::vector<Rule>;

Rules IdleNodeRules();
Rules DropoutRules();
Rules ArithmeticRules();
Rules ActivationRules();
Rules NormalizationRules();
Rules ShapeArithmeticRules();
Rules ReshapeRules();
Rules TransposeRules();
Rules ConvolutionRules();
Rules UpsamplingRules();
Rules HoistingRules();
Rules ForwardFoldingRules();
Rules LayoutRules();
Rules SliceRules();
Rules LoopRules();
Rules RecurrentRules(Rule::Target target);
Rule CenteringRule();
Rule FuseLstmRule();

}  // namespace graph_transforms
