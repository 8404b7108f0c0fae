// Every fusion that the GPU backends make.
#pragma once

#include "common/planning/fusion.hpp"

namespace bh::planning {

class Matcher;
struct Launch;
struct Lowering;

/// Called with the anchor of each fusion so far. Where the pattern is there, it adds the nodes and
/// returns true; otherwise it changes nothing. The fusions must stay in an order that can run.
using Match = bool(Matcher& matcher, std::int32_t anchor);
/// Makes the launch that runs a fusion.
using Lower = Launch(Lowering& lowering, const Fusion& fusion);

Match match_batch_norm, match_relu_epilogue, match_wgrad_cast, match_batch_norm_backward,
    match_pool_drelu, match_conv_statistics, match_shortcut, match_dgrad_sums, match_dgrad_drelu,
    match_wgrad_bias, match_batch_norm_activation, match_activation_batch_norm_backward,
    match_inference_epilogue, match_residual_epilogue, match_row_norm, match_row_norm_backward,
    match_arithmetic_cast, match_gelu_epilogue, match_dgrad_dgelu, match_multiply_add,
    match_dgrad_plain_sums, match_shortcut_backward, match_tied_embedding, match_shortcut_epilogue,
    match_batch_norm_pool, match_batch_norm_pool_backward;
Lower lower_batch_norm, lower_gemm, lower_wgrad, lower_batch_norm_backward, lower_pool,
    lower_conv_batch_norm, lower_dgrad_batch_norm, lower_dgrad_drelu,
    lower_activation_batch_norm_backward, lower_affine_epilogue, lower_row_norm, lower_arithmetic,
    lower_gelu_epilogue, lower_multiply_add, lower_embedding_backward,
    lower_batch_norm_backward_pair, lower_batch_norm_pool, lower_batch_norm_pool_backward;

struct Pattern {
  std::string_view name; ///< Unique. Its ops in order, with optional ones in brackets.
  FusionLevel level;     ///< The least at which it applies.
  Match* match;
  Lower* lower;
};

/// Each is applied to the whole graph before the next, so an earlier one has the first claim on a
/// node. A later one may extend an earlier one's fusion, and then lowers all of it.
inline constexpr auto patterns = std::to_array<Pattern>({
    {"batch_norm [add] [relu]", FusionLevel::basic, match_batch_norm, lower_batch_norm},
    {"batch_norm [add] activation", FusionLevel::basic, match_batch_norm_activation,
     lower_batch_norm},
    {"activation_backward batch_norm_backward", FusionLevel::basic,
     match_activation_batch_norm_backward, lower_activation_batch_norm_backward},
    {"conv|linear relu", FusionLevel::basic, match_relu_epilogue, lower_gemm},
    {"[cast] embedding_backward add [cast]", FusionLevel::basic, match_tied_embedding,
     lower_embedding_backward},
    {"wgrad cast", FusionLevel::basic, match_wgrad_cast, lower_wgrad},
    {"[[add] relu_backward] batch_norm_backward [add] [slice...]", FusionLevel::basic,
     match_batch_norm_backward, lower_batch_norm_backward},
    {"batch_norm relu max_pool", FusionLevel::basic, match_batch_norm_pool, lower_batch_norm_pool},
    {"[add] max_pool_backward relu_backward batch_norm_backward", FusionLevel::basic,
     match_batch_norm_pool_backward, lower_batch_norm_pool_backward},
    {"pool_backward relu_backward", FusionLevel::basic, match_pool_drelu, lower_pool},
    {"conv batch_norm [add] [relu|activation] [max_pool]", FusionLevel::atomic_epilogues,
     match_conv_statistics, lower_conv_batch_norm},
    {"conv batch_norm conv batch_norm add [relu]", FusionLevel::atomic_epilogues, match_shortcut,
     lower_conv_batch_norm},
    {"dgrad [add] relu_backward batch_norm_backward [add] [slice...]",
     FusionLevel::atomic_epilogues, match_dgrad_sums, lower_dgrad_batch_norm},
    {"dgrad [add] batch_norm_backward", FusionLevel::atomic_epilogues, match_dgrad_plain_sums,
     lower_dgrad_batch_norm},
    {"dgrad [add] [relu_backward] batch_norm_backward batch_norm_backward",
     FusionLevel::atomic_epilogues, match_shortcut_backward, lower_dgrad_batch_norm},
    {"dgrad relu_backward", FusionLevel::epilogues, match_dgrad_drelu, lower_dgrad_drelu},
    {"wgrad [cast] bias_backward [cast]", FusionLevel::epilogues, match_wgrad_bias, lower_wgrad},
    {"conv|linear gelu", FusionLevel::epilogues, match_gelu_epilogue, lower_gelu_epilogue},
    {"dgrad gelu_backward", FusionLevel::epilogues, match_dgrad_dgelu, lower_gelu_epilogue},
    {"conv|linear batch_norm_inference [add] [relu|clip]", FusionLevel::epilogues,
     match_inference_epilogue, lower_affine_epilogue},
    {"conv|linear [add] [relu|clip]", FusionLevel::epilogues, match_residual_epilogue,
     lower_affine_epilogue},
    {"conv [batch_norm_inference] conv [batch_norm_inference] add [relu|clip]",
     FusionLevel::epilogues, match_shortcut_epilogue, lower_affine_epilogue},
    {"[add] layer_norm|rms_norm [cast]", FusionLevel::basic, match_row_norm, lower_row_norm},
    {"layer_norm_backward|rms_norm_backward [add] [cast]", FusionLevel::basic,
     match_row_norm_backward, lower_row_norm},
    {"multiply [avg_pool_backward] add [cast]", FusionLevel::basic, match_multiply_add,
     lower_multiply_add},
    {"add|multiply cast", FusionLevel::basic, match_arithmetic_cast, lower_arithmetic},
});

} // namespace bh::planning
