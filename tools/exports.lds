{
    global: clpool_*;
    local: *;
};
