// One quad for each instance, filled flat or with diagonal stripes.

struct Fragment {
    @builtin(position) position: vec4<f32>,
    @location(0) @interpolate(flat, either) colour: vec4<f32>,
    @location(1) @interpolate(flat, either) hatch: vec4<f32>,
}

@vertex
fn corner(
    @builtin(vertex_index) index: u32,
    @location(0) bounds: vec4<f32>,
    @location(1) colour: vec4<f32>,
    @location(2) hatch: vec4<f32>,
) -> Fragment {
    let far = vec2<bool>((index & 1u) != 0u, (index & 2u) != 0u);
    return Fragment(vec4<f32>(select(bounds.xy, bounds.zw, far), 0.0, 1.0), colour, hatch);
}

@fragment
fn fill(fragment: Fragment) -> @location(0) vec4<f32> {
    let on_stripe = u32(fragment.position.x + fragment.position.y) % 6u < 2u;
    return select(fragment.colour, fragment.hatch, on_stripe);
}
