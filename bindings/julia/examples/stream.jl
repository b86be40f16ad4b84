using CLPool

source = """
kernel void scale(global const float *x, float factor, global float *y) {
    y[get_global_id(0)] = factor * x[get_global_id(0)];
}"""
batches = [rand(Float32, 65536) for _ in 1:64]

results = Pool() do pool
    scale = Kernel(pool, source, "scale")
    jobs = [launch(scale, x, 2f0, Out(similar(x)); global_size=length(x)) for x in batches]
    fetch.(jobs) # the upload, kernel and download of different batches overlap
end

@assert results == 2 .* batches
println(length(results), " batches scaled correctly")
