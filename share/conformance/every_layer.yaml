description: Every layer and every fused pattern, for bench-host check
input: [3, 13, 11]
classes: 7
params: {channels: 3}
blocks:
  residual:
    params: {stride: 1}
    layers:
      - conv: {out: channels, kernel: 3, stride: stride, pad: 1}
      - batch_norm: {name: bn1}
      - relu
      - conv: {out: channels, kernel: 3, pad: 1}
      - batch_norm: {name: bn2}
      - conv: {name: narrow, from: input, if: stride > 1, out: channels, kernel: 1, stride: stride}
      - batch_norm: {name: shortcut, if: stride > 1}
      - add: {from: [bn2, shortcut]}
      - relu
  dense:
    layers:
      - batch_norm
      - relu
      - conv: {name: grown, out: channels, kernel: [1, 3], pad: [0, 1]}
      - concat: {from: [input, grown]}
  gated:
    layers:
      - mean
      - silu
      - conv: {out: in, kernel: 1, bias: true}
      - hard_sigmoid: {name: gate, alpha: 0.6, beta: 0.4}
      - multiply: {name: excited, from: [input, gate]}
      - hard_swish: {name: swished}
      - sigmoid: {name: squashed}
      - multiply: {from: [swished, squashed]}
      - clip: {min: -0.125, max: 0.75}
      - reshape: {to: [in_h, in_w, in]}
      - reshape: {name: turned, to: [in_w, in, in_h]}
      - add: {from: [input, turned]}
  # Windows whose height and width differ. Most differ in one way only, since a plugin may take
  # nothing but, say, 3x3 kernels without dilation. One of h and w is 1, and the other 2.
  uneven:
    params: {h: 1, w: 2}
    layers:
      - conv: {name: pad_3x3, out: channels, kernel: 3, pad: [h - 1, w - 1]}
      - conv: {name: pad_1x1, out: 2 * channels, kernel: 1, pad: [w - 1, h - 1]}
      - conv: {name: grouped, out: channels, groups: channels, kernel: [2 * h + 1, 2 * w + 1],
               stride: [h, w], pad: [h * h, w * w], dilation: [h, w]}
      - conv: {name: kernel, from: input, out: channels, kernel: [2 * h - 1, 2 * w - 1],
               pad: [h - 1, w - 1]}
      - conv: {name: stride_3x3, out: channels, kernel: 3, stride: [h, w], pad: 1}
      - conv: {name: dilation, from: input, out: channels, kernel: 3, pad: [h, w], dilation: [h, w]}
      - conv: {name: stride_1x1, out: channels, kernel: 1, stride: [h, w]}
      - conv: {name: depthwise, from: input, out: in, groups: in, kernel: 3, stride: [h, w], pad: 1}
      - max_pool: {name: max, from: kernel, kernel: [2 * h + 1, 2 * w + 1], stride: [h, w],
                   pad: [h, w]}
      - avg_pool: {name: avg, from: input, kernel: [2 * h + 1, 2 * w + 1], stride: [h, w],
                   pad: [h, w]}
      - add: {from: [grouped, stride_3x3, stride_1x1, depthwise, max, avg]}
layers:
  - conv: {name: stem, out: channels, kernel: 5, pad: 2, bias: true}
  - batch_norm
  - relu
  - gated: {name: gated}
  - residual: {name: same}
  - residual: {name: halved, stride: 2}
  - max_pool: {name: pooled, kernel: 3, stride: 1, pad: 1}
  - uneven: {name: across, from: gated}
  - uneven: {name: down, h: 2, w: 1}
  - add: {from: [pooled, down]}
  - dense: {repeat: 2}
  - batch_norm: {name: joined}
  - conv: {name: grouped, out: in, kernel: 1, groups: 3}
  - conv: {name: depthwise, out: in, kernel: 3, pad: 1, groups: in, bias: true}
  - conv: {name: dilated, out: channels, kernel: 3, pad: 2, dilation: 2, bias: true}
  - relu: {name: bare}
  - avg_pool: {name: smooth, kernel: 3, stride: 1, pad: 1}
  - add: {from: [bare, smooth]}
  - avg_pool: {kernel: [2, 3], stride: [1, 2]}
  - max_pool: {kernel: 2, stride: [2, 1]}
  - adaptive_avg_pool: {size: [5, 3]}
  - adaptive_max_pool: {size: [3, 2]}
  - dropout: {p: 0.25}
  - linear: {name: hidden, out: channels + 2, bias: false}
  - linear: {name: fc, out: classes}
  - softmax
