//! The wgpu pipeline that paints the dashboard's *cells*, its filled rectangles, in one instanced draw call.
//! The shaders are in `cells.wgsl`.

use bytemuck::{Pod, Zeroable};
use egui::PaintCallbackInfo;
use egui_wgpu::{CallbackResources, CallbackTrait, ScreenDescriptor};
use rankscope_dashboard::Cells;
use wgpu::util::DeviceExt;

/// One cell in the vertex buffer.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Instance {
    /// The cell's two opposite corners, in clip space.
    bounds: [f32; 4],
    colour: [u8; 4],
    /// The colour of the diagonal stripes, which equals `colour` in a plain cell.
    hatch: [u8; 4],
}

pub(crate) struct CellPipeline(wgpu::RenderPipeline);

impl CellPipeline {
    pub(crate) fn new(device: &wgpu::Device, format: wgpu::TextureFormat) -> Self {
        let module = device.create_shader_module(wgpu::include_wgsl!("cells.wgsl"));
        Self(device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: Some("cells"),
            layout: None,
            vertex: wgpu::VertexState {
                module: &module,
                entry_point: None,
                compilation_options: Default::default(),
                buffers: &[Some(wgpu::VertexBufferLayout {
                    array_stride: size_of::<Instance>() as u64,
                    step_mode: wgpu::VertexStepMode::Instance,
                    attributes: &wgpu::vertex_attr_array![0 => Float32x4, 1 => Unorm8x4, 2 => Unorm8x4],
                })],
            },
            fragment: Some(wgpu::FragmentState {
                module: &module,
                entry_point: None,
                compilation_options: Default::default(),
                targets: &[Some(format.into())],
            }),
            primitive: wgpu::PrimitiveState {
                topology: wgpu::PrimitiveTopology::TriangleStrip,
                ..Default::default()
            },
            depth_stencil: None,
            multisample: Default::default(),
            multiview_mask: None,
            cache: None,
        }))
    }

    /// Uploads `cells`, snapped to whole pixels so that their edges are crisp and their colours exact.
    pub(crate) fn prepare(
        &self,
        device: &wgpu::Device,
        cells: &Cells,
        screen: &ScreenDescriptor,
    ) -> CellDrawCall {
        let [width, height] = screen.size_in_pixels.map(|side| side as f32);
        let x = |points: f32| (points * screen.pixels_per_point).round() / width * 2.0 - 1.0;
        let y = |points: f32| 1.0 - (points * screen.pixels_per_point).round() / height * 2.0;
        // `cells.0` lists each rectangle with its fill.
        let instances: Vec<Instance> = (cells.0.iter())
            .filter(|(rect, _)| rect.is_positive())
            .map(|(rect, fill)| Instance {
                bounds: [x(rect.min.x), y(rect.min.y), x(rect.max.x), y(rect.max.y)],
                colour: fill.colour.to_array(),
                hatch: fill.hatch.to_array(),
            })
            .collect();
        let buffer = device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: Some("cells"),
            contents: bytemuck::cast_slice(&instances),
            usage: wgpu::BufferUsages::VERTEX,
        });
        CellDrawCall {
            pipeline: self.0.clone(),
            buffer,
            count: instances.len() as u32,
            size: [width, height],
        }
    }
}

/// Uploaded cells, which egui's renderer draws as a paint callback.
pub(crate) struct CellDrawCall {
    pipeline: wgpu::RenderPipeline,
    buffer: wgpu::Buffer,
    count: u32,
    /// The size of the render target in pixels.
    size: [f32; 2],
}

impl CallbackTrait for CellDrawCall {
    fn paint(&self, _: PaintCallbackInfo, pass: &mut wgpu::RenderPass<'static>, _: &CallbackResources) {
        if self.count > 0 {
            pass.set_viewport(0.0, 0.0, self.size[0], self.size[1], 0.0, 1.0);
            pass.set_pipeline(&self.pipeline);
            pass.set_vertex_buffer(0, self.buffer.slice(..));
            pass.draw(0..4, 0..self.count);
        }
    }
}
